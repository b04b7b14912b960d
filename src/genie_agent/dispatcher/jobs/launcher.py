"""launcher.py FILE: prints the API key or subscription token in FILE, or exits with what is wrong.

Which of the two it is goes to standard error.
The dispatcher never opens that file itself. No message here quotes it.
"""

import sys

_KEY, _TOKEN = "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"
# It fits any pipe, so this process ends before anyone reads.
_SIZE_MAX = 4096
_REMEDY = "Save an API key there, or the token that `claude setup-token` prints."


def token_in(text: str) -> tuple[str, bool]:
    """The credential, and whether it is an API key."""
    lines = [line.strip() for line in text.splitlines()]
    lines = [line.removeprefix("export ").lstrip() for line in lines if line and line[0] != "#"]
    pairs = [line.partition("=") for line in lines]
    named = [(name.strip().upper(), value) for name, _, value in pairs]
    # Of a file with both, the subscription is used: it costs nothing more.
    found = [x for x in named if x[0] == _TOKEN] or [x for x in named if x[0] == _KEY]
    found = found or [("", line) for line in lines]
    name, token = found[0] if len(found) == 1 else ("", "")
    token = token.strip().strip("\"'")
    if token.startswith("sk-ant-admin"):
        raise ValueError("holds an admin key, which cannot call a model")
    if not (token and token.isascii() and token.isprintable()) or {" ", "="} & set(token):
        raise ValueError(f"must hold one token, bare or as a line {_KEY}=… or {_TOKEN}=…")
    is_token = token.startswith("sk-ant-oat")
    return token, token.startswith("sk-ant-api") or (name == _KEY and not is_token)


def main(path: str) -> None:
    try:
        with open(path, "rb") as file:
            data = file.read(_SIZE_MAX + 1)
        if len(data) > _SIZE_MAX:
            raise ValueError(f"is over {_SIZE_MAX} bytes")
        token, is_key = token_in(data.decode("utf-8-sig"))
        sys.stdout.write(token)
        sys.stderr.write("key" if is_key else "token")
    except OSError as error:
        sys.exit(f"cannot read {path}: {error.strerror}. {_REMEDY}")
    except UnicodeDecodeError:
        sys.exit(f"{path} is not UTF-8. Save it as UTF-8.")
    except ValueError as error:
        sys.exit(f"{path} {error}. {_REMEDY}")


if __name__ == "__main__":
    main(sys.argv[1])
