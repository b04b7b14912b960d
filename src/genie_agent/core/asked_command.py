"""The command that an asker says has failed, and the output that it would look for."""

from dataclasses import dataclass
from typing import Literal

import re2

Tool = Literal["nixos", "darwin", "home", "build", "develop", "run", "fmt", "check"]

_TOOLS: dict[Tool, str] = {
    "home": r"(?:home-manager|hm|nh home) +(?:--? +|-\S+ +(?:\S+ +)?)*(?:switch|build)",
    "darwin": r"darwin-rebuild|nh darwin",
    "nixos": r"nixos-(?:rebuild|install)|nh os",
    "check": r"flake check",
    "develop": r"nix develop",
    "fmt": r"nix fmt",
    "build": r"nix build",
    "run": r"nix run",
}
_SIGNS = {tool: re2.compile(rf"(?i)\b(?:{sign})\b([^\n`]*)") for tool, sign in _TOOLS.items()}
_NAME = r"""((?:[\w@-]|"[\w@.-]+")+(?:\.(?:[\w@-]|"[\w@.-]+")+)*)?([$<{]?)"""
_REFERENCE = re2.compile(rf"""(?:^|[\s='"])([\w.~/:$-]*)\\?#{_NAME}""")
_ELSEWHERE = re2.compile(r"^ +(?:-\S+ +)*(?:-f\b|--file|--expr|\w+:\w|nixpkgs|home-manager|\.?/\w)")
_HOST = re2.compile(r" (?:-H|--hostname|-c|--configuration)[ =]([\w@-]+)")
_OWN_PLACE = re2.compile(r"^(?:[.~/$]|path:|git\+file:)")
_REPORTED = re2.compile(
    r"""does not provide attribute[^\n]*?\b(nixos|darwin|home)Configurations\."?([\w@-]+)"""
)
_PLACEHOLDER = re2.compile(
    r"(?i)(?:my|your)?[_-]?(?:host|user|machine|config|system|)[_-]?(?:name)?|x+|foo"
)
_CLAUSE_END = re2.compile(r"(?i)[.;,!?]\s|\n|\b(?:but|however|while|whereas|yet|although|though)\b")
_WORKS = re2.compile(
    r"(?i)\b(?:work(?:s|ed)|fine|succeed(?:s|ed)|passes|ok(?:ay)?"
    r"|(?:builds|evaluates|runs) (?:on|for))\b"
)
_FAILS = re2.compile(r"(?i)n\W?t\b|\b(?:not|no|never|until|fail\w*|errors?|br[eo]a?k\w*)\b")


@dataclass(frozen=True)
class Command:
    tool: Tool
    # What follows the `#`. Empty for the default, and None where it is not known.
    name: str | None = ""


def without_what_works(text: str) -> str:
    """Leaves "it fails on Linux" of "it works on my Mac, but it fails on Linux"."""
    if not _WORKS.search(text):
        return text
    clauses = _CLAUSE_END.split(text)
    return "\n".join(each for each in clauses if _FAILS.search(each) or not _WORKS.search(each))


def asked_command(text: str) -> Command | None:
    """One that acts on somebody else's flake does not count."""
    if reported := _REPORTED.search(text):
        return Command(reported[1], reported[2])
    for tool, sign in _SIGNS.items():
        if not (found := sign.search(text)):
            continue
        rest = found[1].partition(" -- ")[0].partition("&&")[0]
        reference = _REFERENCE.search(rest)
        is_rebuild = tool in ("home", "darwin", "nixos")
        if reference and reference[1]:
            place, name = reference[1], reference[2] or ""
            if not (is_rebuild or _OWN_PLACE.match(place)):
                continue
            is_made_up = reference[3] or (name and is_rebuild and _PLACEHOLDER.fullmatch(name))
            return Command(tool, None if is_made_up else name)
        if found[0].startswith("nh ") and (host := _HOST.search(rest)):
            return Command(tool, host[1])
        if is_rebuild or not _ELSEWHERE.match(rest):
            return Command(tool)
    return None
