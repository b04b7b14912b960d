"""Reads a question: whether it asks for a package or an option, and which of its words matter."""

import re
from dataclasses import dataclass
from typing import Literal

import re2

from genie_agent.core.text import encodable, one_line
from genie_agent.root.knowledge.index import words

_SIZE = 400
_MOST_WORDS = 20
_LOOKED_AT = 4000

_NAME = r"""['"`‘]?([\w][\w.+-]*)['"`’]?"""
_NOT_FOUND = re2.compile(
    rf"(?i)(?:command not found|unknown command): +{_NAME}|{_NAME}:? +command not found"
    rf"|the program {_NAME} is (?:not in your PATH|currently not installed)"
    rf"|command {_NAME} not found|\b(?:da)?sh: \d+: {_NAME}: not found"
    rf"|\benv: {_NAME}: No such file"
)
_PROVIDES = re2.compile(
    r"(?i)\b(?:packages?|pkgs?|nixpkgs?|derivation|what)\b(?: \w+){0,4}? "
    r"(?:has|have|contains?|provides?|includes?|ships?|gives?(?: me)?|for|with|is) "
    rf"(?:the )?(?:(?:program|command|binary|executable|tool) )?{_NAME}"
    r"(?: (?:program|command|binary|executable|tool|in|from))*[?.!]*$"
)
_PROVIDES_SEVERAL = re2.compile(
    r"(?i)\bpackages? (?:has|have|contains?|provides?) ((?:[\w`+.-]+,? )+(?:and|or) [\w`+.-]+)\??$"
)
_INSTALLS = re2.compile(
    rf"(?i)\binstall {_NAME}(?: (?:on|in|with|using) (?:nix|nixos|home[ -]manager))?[?.!]*$"
)
_ASKS = re2.compile(
    r"(?i)\b(?:which|what|what's|is there|are there|any|looking for|name of)\b[^.?!\n]{0,40}"
    r"\b(?:packages?|pkgs?|options?|settings?|modules?)\b"
    r"|\b(?:packaged|in nixpkgs)\b|\b(?:package|option|setting) (?:for|to|that)\b|\bwhat provides\b"
    r"|\b(?:how|where) (?:do|can|should|to|would)\b[^.?!\n]{0,20}"
    r"\b"
    r"(?:install|enable|disable|configure|set|turn|get|find|add|change|open|allow|autostart)\b"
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
_FOR_A_PACKAGE = re2.compile(
    r"(?i)\b(?:which|what|what's|is there|any|name of)(?: \w+){0,2} (?:packages?|pkgs?)\b"
    r"|\b(?:packaged|in nixpkgs|provides)\b|^(?:an? )?packages? (?:for|with|to)\b"
)
_OF_OPTIONS = frozenset(("option", "options", "enable", "disable", "configure", "set", "setting"))
# They say how one asks or what has happened, and not what is wanted.
_ASKING = words.FILLER | frozenset(
    """
    able actually add adding after again already always annoying another anymore anything anyway
    appear aren available back because before best better both called cannot change changing
    completely correct correctly couldn currently d declarative declaratively declare define didn
    doesn don each else even ever every everything fail fails few find fine fix found gets getting
    give goes got had hand happen happens having here idea ideally instead isn keep keeps let ll
    looking lot make managed many may maybe might module more most much myself name named never nix
    nixpkgs no not nothing now off once only option other our out over own packaged pick picks
    possible prefer proper properly provides put rather re really recently rid right said same say
    says see seem seems set setup since specify still such support sure take takes tell thing things
    think those though through too tried try trying turn twice two under until use used using very
    via wanted well were whenever within without won wondering work working works wrong yesterday
    yet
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
    if provided and re.search(r"(?i)\b(?:option|setting)s?\b", text):
        provided = None
    name = program or (provided[1].rstrip(".") if provided else "")
    if " " not in text and not name:
        name = re.sub(r"^(?:pkgs\.|nixpkgs#|config\.)", "", text.strip("`'?"))
    several = _PROVIDES_SEVERAL.search(text)
    listed = re.findall(r"\w[\w+.-]*", several[1]) if several else []
    system = next((name for name, sign in _SYSTEMS.items() if sign.search(text)), None)
    plain = re.sub(r"(?i)\bnon-nixos\b", "generic linux", text)
    for sign in _SYSTEMS.values():
        plain = sign.sub(" ", plain)
    said = words.split(_RC_FILE.sub(r"\1 \1rc", plain))
    kind: Literal["package", "option"] | None = None
    if program or provided or (_FOR_A_PACKAGE.search(text) and "option" not in said):
        kind = "package"
    elif _OF_OPTIONS.intersection(said) or system == "home":
        kind = "option"
    idle = _ASKING | ({"package", "pkg", "install"} if kind == "package" else set())
    # What is left may then be a package's name.
    idle |= {"install"} if _INSTALLS.search(text) else set()
    telling = [word for word in said if word not in idle] or words.split(text)
    marked = re.findall(r"[\w+-]+(?:[._-][\w<>+-]+)+", plain)
    inside = [each for each in listed if each not in idle][:5] or marked[:3]
    return Question(
        names=[name] if name else inside + telling[:1] * (len(telling) == 1),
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
