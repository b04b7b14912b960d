"""launcher.py FILE: prints the subscription token in FILE, or exits with what is wrong.

The dispatcher never opens that file itself. No message here quotes it.
"""

import sys

_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
# It fits any pipe, so this process ends before anyone reads.
_SIZE_MAX = 4096
_REMEDY = "Run `claude setup-token`, and save the token that it prints."


def token_in(text: str) -> str:
    lines = [line.strip() for line in text.splitlines()]
    lines = [line.removeprefix("export ").lstrip() for line in lines if line and line[0] != "#"]
    pairs = [line.partition("=") for line in lines]
    found = [value for name, _, value in pairs if name.strip().upper() == _VARIABLE] or lines
    token = found[0].strip().strip("\"'") if len(found) == 1 else ""
    if token.startswith(("sk-ant-api", "sk-ant-admin", "ANTHROPIC_API_KEY")):
        raise ValueError("holds an API key, and experts run on a subscription")
    if not (token and token.isascii() and token.isprintable()) or {" ", "="} & set(token):
        raise ValueError(f"must hold one token, bare or as a line {_VARIABLE}=TOKEN")
    return token


def main(path: str) -> None:
    try:
        with open(path, "rb") as file:
            data = file.read(_SIZE_MAX + 1)
        if len(data) > _SIZE_MAX:
            raise ValueError(f"is over {_SIZE_MAX} bytes")
        sys.stdout.write(token_in(data.decode("utf-8-sig")))
    except OSError as error:
        sys.exit(f"cannot read {path}: {error.strerror}. {_REMEDY}")
    except UnicodeDecodeError:
        sys.exit(f"{path} is not UTF-8. Save it as UTF-8.")
    except ValueError as error:
        sys.exit(f"{path} {error}. {_REMEDY}")


if __name__ == "__main__":
    main(sys.argv[1])
