"""Finds the Nix files that a message holds, and the words around them."""

from dataclasses import dataclass
from itertools import islice

import re2

_FENCE = re2.compile(r"^\s{0,3}(`{3,}|~{3,})\s*([^`]{0,200}?)\s*$")
_PATH = re2.compile(r"(?i)(?:^|[^\w./~-])((?:[\w.~-]{0,60}/){0,9}\w[\w.-]{0,60})\.nix\b")
# The folders in which people keep a configuration, whose files the worktree's top stands for.
_HOME_OF_FILES = re2.compile(r"^.*?(?:etc/nixos|etc/nix-darwin|\.config/[\w-]+|\.nixpkgs)/")
_OPENING = r"(?s)^(?:\s*(?:#[^\n]*\n|/\*.*?\*/))*\s*"
_BINDING = r"""[A-Za-z_][\w'-]*(?:\.(?:[\w'-]+|"[^"\n]*"|\$\{\w+\}))+\s*=[^=]"""
_HEADER = r"\{[\w\s,'-]*(?:\.\.\.\s*)?\}\s*(?:@\s*\w+\s*)?:|\{\s*\w+\s*\?\s*import\b"
_LOOKS_LIKE_NIX = re2.compile(
    rf"{_OPENING}(?:(?:\{{|let\s|rec\s|with\s|\w+:\s|[\w.]+\s+(?:rec\s+)?\{{|import\s).*=.*;"
    rf"|(?:{_BINDING}|\w+\s*=\s*(?:with\b|[\[{{])).*;|{_HEADER})"
)
# Clients guess a block's language, and guess badly.
_IS_SURELY_NIX = re2.compile(
    rf"{_OPENING}(?:{_HEADER}|\{{.*\boutputs\s*=|(?:\{{\s*)?"
    r"(?:boot|environment|hardware|home|networking|nix|nixpkgs|programs|services|users)"
    r"\.[\w.-]+\s*=.*;)"
)
_UNFENCED_START = re2.compile(rf"(?m)^[ \t]*(?:{_HEADER}|\{{[ \t]*$|{_BINDING})")
_UNFENCED_END = re2.compile(r"(?m)(?s)^.*[;}][ \t]*(?:#[^\n]*)?$")
_INLINE = re2.compile(rf"`({_BINDING}[^`\n]*;)`")
_FLAKE = re2.compile(rf"{_OPENING}(?:rec\s*)?\{{.*\boutputs\s*=")
_PROMPT = re2.compile(r"^[^\n#]{0,60}?[$%\x{276f}>] (?:sudo )?cat [^\n]*\.nix[ \t]*\n")
_OUTPUT = re2.compile(r"(?m)^\s*(?:error:|warning:|trace:|… while )")
_COMMENT = re2.compile(r"#[^\n]*")
_MOST_FILES = 12
_MOST_BLOCKS = 64
_MOST_NAMES = 50


@dataclass(frozen=True)
class _Block:
    # The line before it, and what follows its opening fence.
    label: str
    # As the message has it.
    written: str
    code: str


def pasted_files(text: str) -> list[tuple[str | None, str]]:
    """The first pieces of Nix, each with the file name that the message gives it, if any."""
    blocks = _nix_blocks(text)
    found = [(_name(block), block.code) for block in blocks]
    if len(found) == 1 and found[0][0] is None:
        names = set(_not_imported(file_names(without_code(text)), found[0][1])) - {"flake.nix"}
        return [(names.pop() if len(names) == 1 else None, found[0][1])]
    return found


def without_code(text: str) -> str:
    """What is said about the code, with any commands and logs."""
    for block in _nix_blocks(text):
        text = text.replace(block.written, "", 1)
    return text


def without_blocks(text: str) -> str:
    """The asker's own words alone."""
    for _, _, code in _fenced(text):
        text = text.replace(code, "", 1)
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


def _nix_blocks(text: str) -> list[_Block]:
    found = []
    for lead_in, info, written in _fenced(text):
        prompt = _PROMPT.match(written)
        code = written[prompt.end() :] if prompt else written
        language = info.lower().replace(":", " ").partition(" ")[0]
        is_nix = language == "nix" or language.endswith(".nix")
        is_nix |= (_IS_SURELY_NIX if language else _LOOKS_LIKE_NIX).search(code) is not None
        if is_nix and code.strip() and not _OUTPUT.match(code):
            label = f"{lead_in} {info} {prompt[0] if prompt else ''}"
            found.append(_Block(label, written, code + "\n"))
    return found[:_MOST_FILES] or _unfenced(text)


def _unfenced(text: str) -> list[_Block]:
    words = text.partition("```")[0].partition("~~~")[0]
    if start := _UNFENCED_START.search(words):
        before, rest = words[: start.start()], words[start.start() :]
        output = _OUTPUT.search(rest)
        end = _UNFENCED_END.match(rest[: output.start()] if output else rest)
        if end and ";" in end[0] and not _OUTPUT.search(before[-500:]):
            return [_Block(before.rstrip().rpartition("\n")[2], end[0], end[0] + "\n")]
    inline = _INLINE.search(text)
    return [_Block("", inline[1], inline[1] + "\n")] if inline else []


def _name(block: _Block) -> str | None:
    if _FLAKE.search(block.code):
        return "flake.nix"
    first_line = block.code.lstrip().partition("\n")[0]
    comment = first_line if first_line.startswith("#") else ""
    # A part of a flake must not take the place of the whole.
    names = [*_not_imported(file_names(block.label), block.code), *file_names(comment)]
    return next((name for name in reversed(names) if name != "flake.nix"), None)


def _not_imported(names: list[str], code: str) -> list[str]:
    code = _COMMENT.sub("", code)
    return [name for name in names if f"/{name}" not in code]


def _fenced(text: str) -> list[tuple[str, str, str]]:
    """The line before each block, its language and its code. The last may be unclosed."""
    blocks: list[tuple[str, str, list[str]]] = []
    fence = lead_in = ""
    for line in text.split("\n") if "```" in text or "~~~" in text else ():
        match = _FENCE.match(line) if line.lstrip()[:3] in ("```", "~~~") else None
        if not fence and match:
            if len(blocks) == _MOST_BLOCKS:
                break
            fence = match[1]
            blocks.append((lead_in, match[2], []))
        elif not fence:
            lead_in = line if line.strip() else lead_in
        elif match and match[1].startswith(fence) and not match[2]:
            fence = lead_in = ""
        else:
            blocks[-1][2].append(line)
    return [(before, info, "\n".join(code)) for before, info, code in blocks]
