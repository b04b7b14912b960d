"""Finds the Nix files that a message holds, and the words around them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import re2

from genie_agent.core.code_blocks import Block, fenced

_PATH = re2.compile(r"(?i)(?:^|[^\w./~-])((?:[\w.~-]{0,60}/){0,9}\w[\w.-]{0,60})\.nix\b")
# The folders in which people keep a configuration, whose files the worktree's top stands for.
_HOME_OF_FILES = re2.compile(r"^.*?(?:etc/nixos|etc/nix-darwin|\.config/[\w-]+|\.nixpkgs)/")
_OPENING = r"(?s)^(?:\s*(?:#[^\n]*\n|/\*.*?\*/))*\s*"
_BINDING = r"""[A-Za-z_][\w'-]*(?:\.(?:[\w'-]+|"[^"\n]*"|\$\{\w+\}))+\s*=[^=]"""
_HEADER = r"\{[\w\s,'-]*(?:\.\.\.\s*)?\}\s*(?:@\s*\w+\s*)?:|\{\s*\w+\s*\?\s*import\b"
_OPTION = (
    r"(?:boot|environment|hardware|home|networking|nix|nixpkgs|programs|services|users)"
    r"\.[\w.-]+\s*="
)
_LOOKS_LIKE_NIX = re2.compile(
    rf"{_OPENING}(?:(?:\{{|let\s|rec\s|with\s|\w+:\s|[\w.]+\s+(?:rec\s+)?\{{|import\s).*=.*;"
    rf"|(?:{_BINDING}|\w+\s*=\s*(?:with\b|[\[{{])).*;|{_HEADER}|{_OPTION})"
)
# Clients guess a block's language, and guess badly.
_IS_SURELY_NIX = re2.compile(rf"{_OPENING}(?:{_HEADER}|\{{.*\boutputs\s*=|(?:\{{\s*)?{_OPTION}.*;)")
_UNFENCED_START = re2.compile(rf"(?m)^[ \t]*(?:{_HEADER}|\{{[ \t]*$|{_BINDING})")
_UNFENCED_END = re2.compile(r"(?m)(?s)^.*[;}][ \t]*(?:#[^\n]*)?$")
_INLINE = re2.compile(rf"`({_BINDING}[^`\n]*;)`")
_FLAKE = re2.compile(rf"{_OPENING}(?:rec\s*)?\{{.*\boutputs\s*=")
_LOCK = re2.compile(r'^\s*\{\s*"nodes"\s*:')
_PROMPT = re2.compile(
    r"^(?:[$%\x{276f}\x{279c}\x{3bb}](?: |$)|\[[^\]\n]*@[^\]\n]*\] ?[$#]"
    r"|[\w.-]+@[\w.-]+[: ][^=;]*?[$#%>]"
    r"|[~/][\w./~-]* ?[$%>\x{276f}](?: |$)|> (?:sudo|cat|nix|home-manager)\b"
    r"|[\w./~-]+ (?:on|via|took) [^=;]*$)"
)
_PRINTS_FILE = re2.compile(r"(?:^|[$%#>\x{276f}] ?|\s)(?:cat|bat) [^|;]*\.(?:nix|lock)\s*$")
_HEADING = re2.compile(
    r"(?i)^(?:(?:#+|//|/\*|[-=]{2,}>?)[-=# ]*(?:(?:file(?:name)?|in|my):? )?)?"
    r"[\w./~-]+\.(?:nix|lock)(?: \([^()]*\))?[-=#<:*/ ]*$"
)
_ENDS_FILE = re2.compile(r"^(?:[^\s#].*)?[;})\]]\s*(?:#.*)?$")
_WORKED = re2.compile(r"(?i)\bwork(?:s|ed|ing)\b|\bused to\b")
_EARLIER = re2.compile(r"(?i)\b(?:old(?:er)?|previous(?:ly)?|before|earlier|original(?:ly)?)\b")
_FAILS = re2.compile(r"(?i)n.t\b|\b(?:not|no|now|but|until|stopped|fail\w*|errors?|br[eo]a?k\w*)\b")
_OUTPUT = re2.compile(r"(?m)^\s*(?:error:|warning:|trace:|… while )")
_UNNAMED = re2.compile(r"pasted-\d+-\d+\.nix")
_COMMENT = re2.compile(r"#[^\n]*")
_MOST_FILES = 12
_MOST_NAMES = 50


def pasted_files(text: str) -> list[tuple[str | None, str]]:
    """The first pieces of Nix, each with the file name that the message gives it, if any."""
    blocks = _nix_blocks(text)
    names = [_name(block) for block in blocks]
    found = [
        (name, block.code)
        for name, block in zip(names, blocks, strict=True)
        if not _is_for_comparison(block, name, blocks, names)
    ]
    if len(found) == 1 and found[0][0] is None:
        said = set(_not_imported(file_names(without_code(text)), found[0][1])) - {"flake.nix"}
        return [(said.pop() if len(said) == 1 else None, found[0][1])]
    return found


def is_unnamed(name: str) -> bool:
    """Whether Genie made the name up."""
    return _UNNAMED.fullmatch(name) is not None


def without_code(text: str) -> str:
    """What is said about the code, with any commands and logs."""
    for block in _nix_blocks(text):
        text = text.replace(block.written, "", 1)
    return text


def without_blocks(text: str) -> str:
    """The asker's own words alone."""
    for block in fenced(text):
        text = text.replace(block.written, "", 1)
    return without_code(text)


def file_names(text: str) -> list[str]:
    """The Nix files that a text names, each as a path that stays inside a worktree."""
    names = []
    for match in islice(_PATH.finditer(text), _MOST_NAMES):
        written = match[1]
        if "/nix/store/" in written or written.startswith("//"):
            continue
        path = _HOME_OF_FILES.sub("", written)
        parts = [part for part in path.split("/") if part != "."]
        is_plain = all(part and not part.startswith((".", "~")) for part in parts)
        names.append("/".join(parts if is_plain else parts[-1:]) + ".nix")
    return names


def _nix_blocks(text: str) -> list[Block]:
    found = (part for block in fenced(text) for part in _parts(block) if _is_code(part))
    ended = [replace(part, code=part.code + "\n") for part in islice(found, _MOST_FILES)]
    return ended or _unfenced(text)


def _is_code(block: Block) -> bool:
    code, language = block.code, block.info.lower().replace(":", " ").partition(" ")[0]
    if _LOCK.match(code):
        return _is_whole_lock(code)
    is_nix = language == "nix" or language.endswith(".nix")
    is_nix |= (_IS_SURELY_NIX if language else _LOOKS_LIKE_NIX).search(code) is not None
    return is_nix and bool(code.strip()) and not _OUTPUT.match(code)


def _is_whole_lock(code: str) -> bool:
    try:
        return {"root", "version"} <= set(json.loads(code))
    except (ValueError, RecursionError):
        return False


def _parts(block: Block) -> Iterator[Block]:
    """A block may hold several files under headings, or a terminal's commands and their output."""
    lines, written = block.code.split("\n"), block.written.split("\n")
    label, info, start = block.label, block.info, 0
    last, in_string, in_output = "", False, False

    def part(stop: int) -> Iterator[Block]:
        while start < stop < len(lines) and not lines[stop - 1].strip():
            stop -= 1
        if last and not in_output:
            yield Block(label, info, "\n".join(written[start:stop]), "\n".join(lines[start:stop]))

    for number, line in enumerate(lines):
        if in_string or line[:1].isspace() or not line:
            pass
        elif (".nix" in line or ".lock" in line) and _starts_file(line, in_output, last):
            yield from part(number)
            # A comment may be the file's own first line, which a diff must then have too.
            start = number + (not line.startswith(("#", "/*")) or ".lock" in line)
            label, last, in_output = f"{label * (not last)} {line}", "", False
            info = "nix" if ".nix" in line else info
            continue
        elif _PROMPT.match(line) or _OUTPUT.match(line):
            yield from part(number)
            last, in_output = line, True
        if line.strip() and not line.lstrip().startswith("#"):
            last = line
            quotes = line.replace("'''", "").replace("''$", "").count("''")
            in_string ^= quotes % 2 == 1 and not in_output
    last = last or block.code * (start == 0)
    yield from part(len(lines))


def _starts_file(line: str, in_output: bool, last: str) -> bool:
    if _PRINTS_FILE.search(line) and not line.startswith("#"):
        return True
    return bool(_HEADING.match(line) and (in_output or not last or _ENDS_FILE.match(last)))


def _is_for_comparison(
    block: Block, name: str | None, blocks: list[Block], names: list[str | None]
) -> bool:
    """Whether it is shown as how things were, or how they work, and not as what the asker has."""

    def signs(label: str) -> int:
        found = 2 * bool(_WORKED.search(label)) + bool(_EARLIER.search(label))
        return 0 if _FAILS.search(label) else found

    own = signs(block.label)
    rivals = (other for other, its in zip(blocks, names, strict=True) if its == name)
    return own == 3 or any(signs(rival.label) < own for rival in rivals)


def _unfenced(text: str) -> list[Block]:
    words = text.partition("```")[0].partition("~~~")[0]
    if start := _UNFENCED_START.search(words):
        before, rest = words[: start.start()], words[start.start() :]
        output = _OUTPUT.search(rest)
        end = _UNFENCED_END.match(rest[: output.start()] if output else rest)
        if end and ";" in end[0] and not _OUTPUT.search(before[-500:]):
            return [Block(before.rstrip().rpartition("\n")[2], "", end[0], end[0] + "\n")]
    inline = _INLINE.search(text)
    return [Block("", "", inline[1], inline[1] + "\n")] if inline else []


def _name(block: Block) -> str | None:
    if _LOCK.match(block.code):
        return "flake.lock"
    if _FLAKE.search(block.code):
        return "flake.nix"
    first_line = block.code.lstrip().partition("\n")[0]
    comment = first_line if first_line.startswith("#") else ""
    # A part of a flake must not take the place of the whole.
    labelled = file_names(f"{block.label} {block.info}")
    names = [*_not_imported(labelled, block.code), *file_names(comment)]
    return next((name for name in reversed(names) if name != "flake.nix"), None)


def _not_imported(names: list[str], code: str) -> list[str]:
    code = _COMMENT.sub("", code)
    return [name for name in names if f"/{name}" not in code]
