"""What an evaluation's shortened trace says, as types. Old and current wordings both count."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

Path = tuple[str, ...]

_SITE = re.compile(r"(?m)(?:^\s*|\s)at ([^\s«][^:\n]*):(\d{1,7})(?::(\d{1,7}))?\b")
_OPTION = r"[`‘']((?:\"[^\"\n]*\"|[^'’\n])+)['’]"
_QUOTED = re.compile(_OPTION)
_SHOWN = re.compile(r"(?m)^\s*- In `([^'\n]*)'(?::\s+([^\n]*))?")
_TYPE = r"(?:an? |the (?:partially applied )?)?(built-in function|\w+)"


class Site(NamedTuple):
    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Failure:
    """Any error."""

    trace: str

    @property
    def error(self) -> str:
        return self.trace[max(self.trace.rfind("\n\nerror:"), 0) :].strip()

    @property
    def headline(self) -> str:
        """The error in one line, without its place."""
        words = re.split(r"\n\s*at |\n\s*\d+\|", self.error.removeprefix("error:"))[0]
        return " ".join(words.split())[:300]

    @property
    def sites(self) -> list[Site]:
        """The innermost first."""
        parts = (part for part in reversed(self.trace.split("\n\n")) if not _is_message(part))
        found = (site for part in parts for site in reversed(_SITE.findall(part)))
        return [Site(file, int(line), int(column or 1)) for file, line, column in found]

    @property
    def suggestions(self) -> list[str]:
        said = re.search(r"(?i)did you mean (?:one of )?([^?]*)\?", self.error)
        words = re.split(r",\s+|\s+or\s+", said[1]) if said else []
        return [option_path(word.strip("`'‘’"))[-1] for word in words if word.strip("`'‘’\"")]


@dataclass(frozen=True)
class BadSyntax:
    pass


@dataclass(frozen=True)
class Duplicate:
    name: str


@dataclass(frozen=True)
class UndefinedVariable:
    name: str


@dataclass(frozen=True)
class MissingAttribute:
    name: str


@dataclass(frozen=True)
class MissingArgument:
    name: str


@dataclass(frozen=True)
class UnexpectedArgument:
    name: str


@dataclass(frozen=True)
class MissingModuleArgument:
    name: str
    file: str


@dataclass(frozen=True)
class WrongType:
    expected: str
    found: str


@dataclass(frozen=True)
class Recursion:
    pass


@dataclass(frozen=True)
class AboutOption:
    option: Path
    files: tuple[str, ...]


@dataclass(frozen=True)
class UnknownOption(AboutOption):
    pass


@dataclass(frozen=True)
class RemovedOption(AboutOption):
    advice: str


@dataclass(frozen=True)
class RenamedOption(AboutOption):
    to: Path


@dataclass(frozen=True)
class ObsoleteRead(AboutOption):
    to: Path


@dataclass(frozen=True)
class WrongOptionType(AboutOption):
    type: str
    # How the value is shown, and whether it is an item of the option's list.
    value: str
    is_item: bool


@dataclass(frozen=True)
class Conflict(AboutOption):
    pass


@dataclass(frozen=True)
class UnsetOption(AboutOption):
    # What the module system took in its place, if it went on.
    default: str = ""


@dataclass(frozen=True)
class StrayAttributes:
    file: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class GonePackage:
    name: str
    successors: tuple[str, ...]


@dataclass(frozen=True)
class RefusedPackage:
    # With its version.
    name: str
    is_unfree: bool


@dataclass(frozen=True)
class NoSystem:
    pass


@dataclass(frozen=True)
class MissingPath:
    path: str


@dataclass(frozen=True)
class UnknownInput:
    name: str


@dataclass(frozen=True)
class MissingOutput:
    pass


def diagnose(failure: Failure) -> list[object]:
    """The failure itself comes last. Failed assertions may give several."""
    return [*_matches(_ERRORS, failure.error, failure), failure]


def diagnose_warnings(trace: str) -> list[object]:
    messages = "\n\n".join(filter(_is_message, trace.split("\n\n")))
    return list(_matches(_WARNINGS, messages, Failure(trace)))


def option_path(shown: str) -> Path:
    """Without the names that stand for a list's items."""
    names = (
        quoted or plain for quoted, plain in re.findall(r'"([^"]*)"|(\[[^]]*\]|[^."]+)', shown)
    )
    return tuple(name for name in names if not name.startswith("[definition ") and name != "*")


_Reader = Callable[[re.Match[str], Failure], object]


def _matches(table: dict[str, _Reader], text: str, failure: Failure) -> Iterator[object]:
    # Quoted lines of code could hold anything.
    text = re.sub(r"(?m)^\s*\d*\|.*\n?", "", text)
    found = (read(m, failure) for sign, read in table.items() for m in re.finditer(sign, text))
    return iter(dict.fromkeys(filter(None, found)))


def _is_message(part: str) -> bool:
    return part.startswith(("trace:", "warning:", "evaluation warning:"))


def _files(shown: str) -> tuple[str, ...]:
    return tuple(name.partition(", via ")[0] for name in _QUOTED.findall(shown))


def _defined_in(failure: Failure) -> tuple[str, ...]:
    return tuple(file.partition(", via ")[0] for file, _ in _SHOWN.findall(failure.error))


def _wrong_option_type(found: re.Match[str], failure: Failure) -> WrongOptionType:
    shown = _SHOWN.search(failure.error)
    is_item = found[1].rstrip('"').endswith("]")
    value = (shown and shown[2]) or ""
    return WrongOptionType(option_path(found[1]), _defined_in(failure), found[2], value, is_item)


def _module_argument(_: re.Match[str], failure: Failure) -> MissingModuleArgument | None:
    frames = re.findall(r"the module argument `([^']+)' in \"([^\"]*)\"", failure.trace)
    missing = re.search("attribute '([^']+)' missing", failure.error)
    if frames and (not missing or missing[1] == frames[-1][0]):
        return MissingModuleArgument(*frames[-1])
    is_of_modules = missing and re.search(r"modules\.nix:\d", failure.error)
    return MissingModuleArgument(missing[1], "") if missing and is_of_modules else None


def _gone_package(found: re.Match[str], _: Failure) -> GonePackage:
    name = r"""[`'‘"]?(?:pkgs\.)?([A-Za-z_][\w+-]*(?:\.[A-Za-z_][\w-]*)*)[`'’"]?"""
    lead = r"renamed to(?:/replaced by)?|replaced (?:by|with)|moved to|in favou?r of|superseded by"
    advice = (
        r"\b(?:[Uu]se|[Uu]sing|switch to)(?= (?:the )?(?:[`'‘\"]|\S+ (?:instead|directly|or )))"
    )
    words = found[2].replace("moved to top-level", "")
    told = re.search(rf"(?:{lead}|{advice}) (?:the )?{name}(?:,? or {name})?", words)
    names = tuple(filter(None, told.groups())) if told else ()
    return GonePackage(found[1].removeprefix("pkgs."), names)


_GONE = (
    r"""(?:error|warning): +(?:The )?[`'‘"]?([A-Za-z_][\w.+-]*)[`'’"]?(?: package)? """
    r"((?:has been|have been|was|is) (?:renamed|removed|replaced|dropped|moved|deprecated)[^\n]*)"
)
_FILES = r"((?:`[^'\n]*'(?: and |, )?)+)"
_ERRORS: dict[str, _Reader] = {
    r"syntax error|path has a trailing slash": lambda m, f: BadSyntax(),
    r"attribute '([^\n]+?)' already defined": lambda m, f: Duplicate(m[1]),
    r"duplicate formal function argument '([^']+)'": lambda m, f: Duplicate(m[1]),
    r"undefined variable '([^\n]+)'": lambda m, f: UndefinedVariable(m[1]),
    r"attribute '[^']+' missing|infinite recursion": _module_argument,
    r"'currentSystem' missing|Neither nixpkgs\.hostPlatform nor": lambda m, f: NoSystem(),
    r"attribute '([^\n]+)' missing": lambda m, f: MissingAttribute(m[1]),
    r"""called without required argument ['"]([^\s"]+)['"]""": lambda m, f: MissingArgument(m[1]),
    r"called with unexpected argument '(\S+)'": lambda m, f: UnexpectedArgument(m[1]),
    rf"expected {_TYPE} but found {_TYPE}": lambda m, f: WrongType(m[1], m[2]),
    rf"value is {_TYPE} while {_TYPE} was expected": lambda m, f: WrongType(m[2], m[1]),
    rf"cannot coerce {_TYPE} .*?to a string": lambda m, f: WrongType("string", m[1]),
    rf"cannot (?:add|compare) {_TYPE} (?:to|with) {_TYPE}": lambda m, f: WrongType(m[2], m[1]),
    rf"which is not a function but {_TYPE}": lambda m, f: WrongType("function", m[1]),
    r"infinite recursion|stack overflow": lambda m, f: Recursion(),
    rf"The option {_OPTION}(?: defined in {_FILES})? does not exist": lambda m, f: UnknownOption(
        option_path(m[1]), _files(m[2] or "") or _defined_in(f)
    ),
    rf"option definition {_OPTION} in {_FILES} no longer has any effect.*((?:\n(?!\s*- ).*)*)": (
        lambda m, f: RemovedOption(option_path(m[1]), _files(m[2]), " ".join(m[3].split()))
    ),
    rf"(?s)option (?:value )?{_OPTION}(?: in `[^']*')? is not of type [`‘](.*?)['’]\.(?:\s|$)": (
        _wrong_option_type
    ),
    rf"In module {_OPTION}, you're trying to define a value of type `\w+'\s+"
    rf"rather than an attribute set for the option\s+{_OPTION}": lambda m, f: WrongOptionType(
        option_path(m[2]), (m[1],), "submodule", "", False
    ),
    rf"option {_OPTION} (?:has conflicting definition|is defined multiple times)": (
        lambda m, f: Conflict(option_path(m[1]), _defined_in(f))
    ),
    rf"option {_OPTION} (?:was accessed but has no value|is used but not defined)": (
        lambda m, f: UnsetOption(option_path(m[1]), ())
    ),
    r"[`‘]system\.stateVersion[`'’] option is not defined": (
        lambda m, f: UnsetOption(("system", "stateVersion"), ())
    ),
    r"shell is set to \w+, but\s+(programs\.\w+\.enable) is not true": (
        lambda m, f: UnsetOption(option_path(m[1]), (), "true")
    ),
    rf"Module {_OPTION} has an unsupported attribute .*?\(namely: ([^)]*)\)": (
        lambda m, f: StrayAttributes(m[1], tuple(m[2].split()))
    ),
    _GONE: _gone_package,
    r"Package [‘']([^’']+)[’'] (?:in \S+ )?(has an unfree license|is marked as insecure)": (
        lambda m, f: RefusedPackage(m[1], "unfree" in m[2])
    ),
    r"Refusing to evaluate package '([^']+)' in \S+ because it (has an unfree|is marked as ins)": (
        lambda m, f: RefusedPackage(m[1], "unfree" in m[2])
    ),
    r"(?:[Pp]ath|file|status of|directory) '([^'\n]+)'(?:: No such| does not exist| is forbidden"
    r"| can not be resolved)|string '([^'\n]+)' doesn't represent an absolute path": (
        lambda m, f: MissingPath(m[1] or m[2])
    ),
    r"'flake:([\w-]+)' in the flake registries|follows a non-existent input '([\w-]+)'": (
        lambda m, f: UnknownInput(m[1] or m[2])
    ),
    r"does not provide attribute": lambda m, f: MissingOutput(),
}
_WARNINGS: dict[str, _Reader] = {
    rf"The option {_OPTION} defined in {_FILES} has been renamed to {_OPTION}": (
        lambda m, f: RenamedOption(option_path(m[1]), _files(m[2]), option_path(m[3]))
    ),
    rf"Obsolete option {_OPTION} is used\. It was renamed to {_OPTION}": (
        lambda m, f: ObsoleteRead(option_path(m[1]), (), option_path(m[2]))
    ),
    r"system\.stateVersion is not set, defaulting to (\d+\.\d+)": (
        lambda m, f: UnsetOption(("system", "stateVersion"), (), f'"{m[1]}"')
    ),
    _GONE: _gone_package,
}
