"""What a module system declares, and what became of looking a path up in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from genie_agent.core import spelling

OptionPath = tuple[str, ...]
System = Literal["nixos", "darwin", "home", "flake-parts"]
Kind = Literal["option", "group", "value", "missing"]


@dataclass(frozen=True)
class Option:
    path: OptionPath
    # As the manual words it, such as "list of package".
    type: str = ""
    # The name of the type in `lib.types`, and those of the types inside it, the outermost first.
    type_name: str = ""
    element_types: tuple[str, ...] = ()
    # These three are Nix text.
    choices: tuple[str, ...] = ()
    default: str | None = None
    example: str | None = None
    description: str = ""
    declared_in: tuple[str, ...] = ()
    read_only: bool = False
    renamed_to: OptionPath | None = None
    # It still works, but gives way to an option of another type, which its warning names.
    superseded: bool = False
    removed: bool = False
    # What its maintainers say to do instead.
    advice: str = ""


@dataclass(frozen=True)
class Lookup:
    path: OptionPath
    # A group holds options. A value lies inside an option that takes any name, or is a package.
    kind: Kind
    # How many of the leading names were found. If it is missing, the next is the bad one.
    known: int
    system: System = "nixos"
    # The deepest on the path.
    option: Option | None = None
    # The siblings of the last name that was looked for, and what lies below the path.
    names: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    # Paths that exist, and differ by a name that is replaced, put in or left out.
    elsewhere: tuple[OptionPath, ...] = ()
    # Some file of the asker's could not be read, so what it declares or imports is absent.
    partial: bool = False

    def nearest(self, count: int = 3) -> list[OptionPath]:
        """What may have been meant by a path that is missing, the likeliest first."""
        start, (bad, *rest) = self.path[: self.known], self.path[self.known :]
        respelt = [(*start, name, *rest) for name in spelling.nearest(bad, self.names, count)]
        moved = [path for path in self.elsewhere if len(path) != len(self.path)]
        whole = [path for path in respelt if not rest or path in self.elsewhere]
        partly = [path[: self.known + 1] for path in respelt if path not in whole]
        return _distinct([*whole, *moved[:count], *partly])[:count]


def _distinct(paths: Iterable[OptionPath]) -> list[OptionPath]:
    return list(dict.fromkeys(paths))
