"""Reads a question: whether it asks for a package or an option, and which of its words matter."""

import re
from dataclasses import dataclass
from typing import Literal

import re2

from genie_agent.core.text import encodable, one_line
from genie_agent.root.knowledge.index import words

_SIZE = 400
_MOST_WORDS = 16
_LOOKED_AT = 4000

_NAME = r"""['"`‘]?([\w][\w.+-]*)['"`’]?"""
_NOT_FOUND = re2.compile(
    rf"(?i)(?:command not found|unknown command): +{_NAME}|{_NAME}:? +command not found"
    rf"|the program {_NAME} is (?:not in your PATH|currently not installed)"
    rf"|command {_NAME} not found"
)
_PROVIDES = re2.compile(
    r"(?i)\b(?:packages?|pkgs?|nixpkgs?|derivation|what)\b(?: \w+){0,4}? "
    r"(?:has|have|contains?|provides?|includes?|ships?|gives?(?: me)?|for|with|is) "
    rf"(?:the )?(?:(?:program|command|binary|executable|tool) )?{_NAME}"
    r"(?: (?:program|command|binary|executable|tool|in|from))*[?.!]*$"
)
_ASKS = re2.compile(
    r"(?i)\b(?:which|what|what's|is there|are there|any|looking for|name of)\b[^.?!\n]{0,40}"
    r"\b(?:packages?|pkgs?|options?|settings?|modules?)\b"
    r"|\b(?:packaged|in nixpkgs)\b|\b(?:package|option|setting) (?:for|to|that)\b|\bwhat provides\b"
    r"|\b(?:how|where) (?:do|can|should|to|would)\b[^.?!\n]{0,20}"
    r"\b(?:install|enable|disable|configure|set|turn|get|find)\b"
)
_REFERS_BACK = re2.compile(
    r"(?i)\b(?:(?:that|this|it|them|so)(?: \w+){0,3}\W*$|for (?:that|this|it)\b)"
)
_SENTENCE = re2.compile(r"[^\n]+?(?:[.?!](?:\s|$)|\n|$)")
_CODE_BLOCK = re2.compile(r"(?s)```.*?(?:```|$)")
_SYSTEMS = {
    "home": re.compile(r"\b(?:home[ -]?manager|hm|home\.nix)\b", re.I),
    "darwin": re.compile(r"\bnix[ -]darwin\b", re.I),
    "nixos": re.compile(r"\b(?:nixos|configuration\.nix)\b", re.I),
}
_RC_FILE = re.compile(r"\b([a-z]{2,8})rc\b")
_MAC = re.compile(r"(?i)\b(?:mac|macos|macbook|osx|darwin|dock|finder|launchd|homebrew|brew)\b")
_OF_PACKAGES = frozenset(("package", "pkg", "packaged", "nixpkgs", "provides", "binary"))
_OF_OPTIONS = frozenset(("option", "options", "enable", "disable", "configure", "set", "setting"))
# They say how one asks, and not what for.
_ASKING = words.FILLER | frozenset(
    """
    able add adding anyway available called change changing correct correctly currently
    declarative declaratively declare define find give having instead looking make managed module
    name named nix nixpkgs option packaged own pick picks possible proper properly
    provides put right set setup
    specify support tell through trying turn use used using via within without work
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Question:
    # What may be a package's, a program's or an option's exact name.
    names: list[str]
    # Whether it consists of one such name, or asks for nothing else.
    is_name: bool
    wants_program: bool
    words: list[str]
    kind: Literal["package", "option"] | None
    system: str | None
    is_about_macos: bool


def wanted_from_index(message: str) -> str | None:
    """The part of a message that asks for a package or an option, if any does."""
    text = encodable(f"{message[:_LOOKED_AT]}\n{message[_LOOKED_AT:][-_LOOKED_AT:]}")
    if program := _missing_program(text):
        return f"{program}: command not found"
    prose = _CODE_BLOCK.sub("\n", text)
    sentences = [one_line(sentence) for sentence in _SENTENCE.findall(prose)]
    for number, sentence in enumerate(sentences):
        if _ASKS.search(sentence):
            # "Is there an option for that?" has its subject in the sentence before.
            is_bare = bool(_REFERS_BACK.search(sentence))
            return " ".join(sentences[max(number - is_bare, 0) : number + 1])[-_SIZE:]
    return None


def read(text: str) -> Question:
    text = one_line(encodable(text[:_LOOKED_AT]))
    program = _missing_program(text)
    provided = _PROVIDES.search(text := text[:_SIZE])
    name = program or (provided[1].rstrip(".") if provided else "")
    if " " not in text and not name:
        name = re.sub(r"^(?:pkgs\.|nixpkgs#|config\.)", "", text.strip("`'?"))
    system = next((name for name, sign in _SYSTEMS.items() if sign.search(text)), None)
    plain = re.sub(r"(?i)\bnon-nixos\b", "generic linux", text)
    for sign in _SYSTEMS.values():
        plain = sign.sub(" ", plain)
    said = words.split(_RC_FILE.sub(r"\1 \1rc", plain))
    kind: Literal["package", "option"] | None = None
    if program or (_OF_PACKAGES.intersection(said) and "option" not in said and system != "home"):
        kind = "package"
    elif _OF_OPTIONS.intersection(said) or system == "home":
        kind = "option"
    idle = _ASKING | ({"package", "pkg", "install"} if kind == "package" else set())
    telling = [word for word in said if word not in idle] or words.split(text)
    marked = re.findall(r"[\w+-]+(?:[._-][\w<>+-]+)+", plain)
    return Question(
        names=[name] if name else marked[:3] + telling[:1] * (len(telling) == 1),
        is_name=bool(name),
        wants_program=bool(program or provided),
        words=(words.split(name) if program else telling)[:_MOST_WORDS],
        kind=kind,
        system=system,
        is_about_macos=bool(_MAC.search(text)),
    )


def _missing_program(text: str) -> str:
    # In "zsh: command not found: rg" the first name is the shell's.
    text = re2.sub(r"(?i)\S+ (command not found: *[\w'\"`])", r"\1", text)
    found = _NOT_FOUND.search(text)
    return next(filter(None, found.groups())).rstrip(".") if found else ""
