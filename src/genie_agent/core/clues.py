"""What an asker's words say about what to evaluate: the command, files, platform and release."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import re2

from genie_agent.core.asked_command import Command, asked_command, without_what_works
from genie_agent.core.pasted import file_names, without_code
from genie_agent.core.text import without_middle

Topic = Literal["nixos", "darwin", "home", "package", "shell", "check", "app", "formatter"]

_READ_OF_EACH = 8000
_MOST_WORDS = 300

_COMMANDS: dict[Topic, str] = {
    "home": r"\b(?:home-manager|hm|nh home) +(?:-\S+ +(?:\S+ +)?)*(?:switch|build)"
    r"|homeConfigurations",
    "darwin": r"\bdarwin-rebuild|\bnh darwin|darwinConfigurations",
    "nixos": r"\bnixos-(?:rebuild|install)|\bnh os|nixosConfigurations",
    "shell": r"\bnix[ -](?:develop|shell)\b|\bdirenv\b|\bdevShells?\b",
    "check": r"\bflake check\b|\bchecks\.",
    "formatter": r"\bnix fmt\b",
    "app": r"\bnix run\b|\bapps\.\w+-(?:linux|darwin)",
    "package": r"\bnix[ -]build\b|\bnix run\b|\bpackages\.\w+-(?:linux|darwin)",
}
_MENTIONS: dict[Topic, str] = {
    "home": r"\bhome[ -]?manager|\bhome\.nix|\bhm\b|\bhome config",
    "darwin": r"darwin",
    "shell": r"\bdev ?shell|\bdevelopment (?:shell|environment)|\bshell\.nix",
    "package": r"\b(?:my|default|this) package\b|\bderivation\b|\bpackage\.nix",
    "nixos": r"\bnixos\b|\bconfiguration\.nix",
}
_TOPIC_SIGNS = [
    (topic, re2.compile(f"(?i){sign}")) for topic, sign in (*_COMMANDS.items(), *_MENTIONS.items())
]
_SYSTEM = re2.compile(r"(?i)\b(?:x86_64|aarch64|i686|armv[67]l|riscv64)-(?:linux|darwin)\b")
_MACHINES = {
    "aarch64-linux": re2.compile(r"(?i)\basahi\b|\braspberry|\brpi ?\d|\bgraviton|\barm64 linux"),
    "x86_64-darwin": re2.compile(r"(?i)\bintel[ -](?:based )?i?mac"),
    "aarch64-darwin": re2.compile(
        r"(?i)\bapple silicon|\bmac ?os\b|\bosx\b|\bdarwin-rebuild|\bnix-darwin"
        r"|\b(?:m[1-9]|my|on a|on) (?:pro |max )?i?mac(?:book)?(?:$|[\s,.;:)?!]+(?:[^a]|$|a[^d]))"
    ),
}
_LINUX = re2.compile(r"(?i)\bnixos-(?:rebuild|install)|\bnixos on\b")
_ANY_LINUX = re2.compile(r"(?i)\b(?:linux|nixos|ubuntu|debian|fedora|arch|wsl2?)\b")
_IN_HOME_MANAGER = re2.compile(
    r"(?i)home-manager\.users|home[ -]manager (?:block|section|part)"
    r"|\b(?:under|inside|within) (?:my |the )?`?home[ -]manager"
)
_RELEASE = re2.compile(
    r"(?i)\b(?:nixos|nixpkgs|release|home[ -]manager|darwin|channel|on|to|using|running)"
    r"[ :/-]{1,2}(?:version |stable )?\(?([23]\d\.(?:05|11))\b"
    r"|\b([23]\d\.(?:05|11)) (?:release|channel|branch|stable)"
)
_UNSTABLE = re2.compile(r"(?i)\b(?:on|to|using|running) (?:nixos[ -]|nixpkgs[ -])?unstable")
_WORD = re2.compile(r"[\w@-]{2,60}")
_CLASSIC_COMMANDS = {"nix-shell": "shell.nix", "nix-build": "default.nix"}
# Where the question is about one of these, supplying it would hide the asker's own error.
_COMPLAINTS = {
    "root file system": r"root file ?system",
    "boot loader": r"boot\.loader\.grub\.devices|system bootable",
    "state version": r"stateVersion",
    "user": r"home\.(?:username|homeDirectory)|isNormalUser|primaryUser",
    "arguments": r"specialArgs|attribute .\w+. missing|required argument|_module\.args",
    "header": r"undefined variable .(?:pkgs|lib|config|mk[A-Z]\w*)\b",
    "syntax": r"syntax error",
    "option": r"option .* does not exist",
}
_ABSENT = re2.compile(r"([\w.-]+)['\"]?(?: does not exist|: No such file)")
_COMPLAINT_SIGNS = {name: re2.compile(f"(?i){sign}") for name, sign in _COMPLAINTS.items()}


@dataclass(frozen=True)
class Clues:
    # The likeliest first.
    topics: tuple[Topic, ...] = ()
    words: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # The file that a command from before flakes would read.
    classic_file: str = ""
    system: str = ""
    release: str = ""
    complaints: frozenset[str] = frozenset()
    # The names of files that the asker's Nix misses.
    absent: frozenset[str] = frozenset()
    command: Command | None = None
    # Whether they say that their lines are in the Home Manager part of a system's configuration.
    in_home_manager: bool = False


def read_clues(messages: Iterable[str]) -> Clues:
    """The newest message comes first, and counts most."""
    texts = [without_middle(without_code(message), _READ_OF_EACH) for message in messages]
    everything = "\n".join(texts)
    system = next(filter(None, map(_system, texts)), "")
    failing = [without_what_works(text) for text in texts]
    parts = [part for pair in zip(failing, texts, strict=True) for part in dict.fromkeys(pair)]
    topics = [topic for text in parts for topic, sign in _TOPIC_SIGNS if sign.search(text)]
    if system.endswith("-darwin"):
        topics = [*(topic for topic in topics if topic != "nixos"), "darwin"]
    words = (match[0] for match in islice(_WORD.finditer(everything), _MOST_WORDS))
    return Clues(
        topics=tuple(dict.fromkeys(topics)),
        words=tuple(dict.fromkeys(words)),
        files=tuple(dict.fromkeys(file_names(everything))),
        classic_file=next((f for c, f in _CLASSIC_COMMANDS.items() if c in everything), ""),
        system=system,
        release=next(filter(None, map(_release, texts)), "").removeprefix("unstable"),
        complaints=frozenset(n for n, sign in _COMPLAINT_SIGNS.items() if sign.search(everything)),
        absent=frozenset(_ABSENT.findall(everything)),
        command=next(filter(None, map(asked_command, failing)), None),
        in_home_manager=_IN_HOME_MANAGER.search(everything) is not None,
    )


def _system(text: str) -> str:
    failing = without_what_works(text)
    if failing == text:
        return _named_system(text)
    works_on = _named_system(text)
    if system := _named_system(failing):
        return system
    if re2.search(r"(?i)\bmac(?:book)?\b", failing) and _ANY_LINUX.search(text):
        return "aarch64-darwin"
    is_elsewhere = works_on and works_on != "x86_64-linux" and _ANY_LINUX.search(failing)
    return "x86_64-linux" if is_elsewhere else works_on


def _named_system(text: str) -> str:
    """Of two that are named, the common one is where it works."""
    if named := [system.lower() for system in _SYSTEM.findall(text)]:
        return str(min(named, key="x86_64-linux".__eq__))
    system = next((system for system, sign in _MACHINES.items() if sign.search(text)), "")
    return "" if system.endswith("-darwin") and _LINUX.search(text) else system


def _release(text: str) -> str:
    """Of two that are named, the asker has upgraded to the later."""
    if _UNSTABLE.search(text):
        return "unstable"
    return max((first or second for first, second in _RELEASE.findall(text)), default="")
