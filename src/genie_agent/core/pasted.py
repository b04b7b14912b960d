"""Finds the Nix files that a message holds as code blocks."""

import re2

_FENCE = re2.compile(r"^\s{0,3}(`{3,}|~{3,})\s*([\w.-]*)\s*$")
_FILE_NAME = re2.compile(r"(?:^|[^\w./-])(?:\./)?((?:\w[\w-]{0,60}/){0,4}\w[\w.-]{0,60}\.nix)\b")
_LOOKS_LIKE_NIX = re2.compile(r"(?s)^(?:\s*#[^\n]*\n)*\s*(?:\{|let\s|rec\s|with\s|\w+:\s).*[=;]")
_FLAKE = re2.compile(r"(?s)^(?:\s*#[^\n]*\n)*\s*(?:rec\s*)?\{.*\boutputs\s*=")
_MOST_FILES = 12
_OUTPUT = ("error:", "warning:", "trace:")


def pasted_files(text: str) -> list[tuple[str | None, str]]:
    """The first Nix blocks, each with the file name that the message gives it, if any."""
    found = []
    for lead_in, language, code in _blocks(text):
        is_nix = language == "nix" or language.endswith(".nix")
        is_nix |= not language and _LOOKS_LIKE_NIX.search(code) is not None
        if is_nix and code.strip() and not code.lstrip().startswith(_OUTPUT):
            found.append((_name(f"{lead_in} {language}", code), code))
    return found[:_MOST_FILES]


def _name(lead_in: str, code: str) -> str | None:
    if _FLAKE.search(code):
        return "flake.nix"
    first_line = code.lstrip().partition("\n")[0]
    comment = first_line if first_line.startswith("#") else ""
    # A part of a flake must not take the place of the whole.
    names = [name for name in _FILE_NAME.findall(f"{lead_in} {comment}") if name != "flake.nix"]
    return str(names[-1]) if names else None


def _blocks(text: str) -> list[tuple[str, str, str]]:
    """The line before each fenced block, its language and its code. The last may be unclosed."""
    blocks: list[tuple[str, str, list[str]]] = []
    fence = lead_in = ""
    for line in text.split("\n"):
        match = _FENCE.match(line) if "```" in line or "~~~" in line else None
        if not fence and match:
            fence = match[1]
            blocks.append((lead_in, match[2].lower(), []))
        elif not fence:
            lead_in = line if line.strip() else lead_in
        elif match and match[1].startswith(fence) and not match[2]:
            fence = lead_in = ""
        else:
            blocks[-1][2].append(line)
    return [(before, language, "\n".join(code) + "\n") for before, language, code in blocks]
