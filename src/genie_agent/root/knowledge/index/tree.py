"""Follows an option's path through the index, past the names that users choose."""

import re

from genie_agent.core import spelling
from genie_agent.core.options import Kind, Lookup, Option, OptionPath, System
from genie_agent.root.knowledge.index import words
from genie_agent.root.knowledge.index.store import Index

SYSTEMS: tuple[System, ...] = ("nixos", "home", "darwin")

_ALIAS = re.compile(r"(?:Alias of|Deprecated alias for) (?:\{option\}`|<option>)([^`<]+)")
# A submodule that takes any name is called open, or goes by the type of its free-form values.
_CLOSED = re.compile(r"(?:null or |(?:lazy )?attribute set of |list of |DAG of |\()*submodule\)*")
_SCALAR = re.compile(r"(?:null or )?(?:boolean|string|signed integer|one of [^()]*)")


def look_up(index: Index, system: System, path: OptionPath) -> Lookup:
    """An option that is found has the index's own path, such as `users.users.<name>.shell`."""
    at: list[str] = []
    option = None
    known = 0
    is_open = False
    while known < len(path):
        children, name = index.children(system, at), path[known]
        chosen = next(filter(words.is_placeholder, children), None)
        if name in children:
            chosen = name
        elif not chosen:
            takes_any = option and not children and not _SCALAR.fullmatch(option.type)
            kind: Kind = "value" if takes_any or (is_open and children) else "missing"
            siblings = tuple(children)
            fitting = (
                _fitting(index, system, at, siblings, path, known) if kind == "missing" else ()
            )
            return Lookup(path, kind, known, system, option, siblings, elsewhere=fitting)
        # People leave a list's item out of a path.
        known += chosen != "*" or name == "*"
        at.append(chosen)
        if entry := children[chosen]:
            option = option_of(index, entry, tuple(at))
            is_open = not _CLOSED.fullmatch(option.type)
    is_option = option is not None and option.path == tuple(at)
    members = tuple(index.children(system, at))
    return Lookup(path, "option" if is_option else "group", known, system, option, members=members)


def option_of(index: Index, entry: int, path: OptionPath) -> Option:
    details = index.details(entry)
    return Option(
        path,
        details["type"],
        description=details["description"],
        renamed_to=successor(details["description"]),
        removed=details.get("removed", False),
    )


def successor(description: str) -> OptionPath | None:
    alias = _ALIAS.match(description)
    return tuple(words.dotted_names(alias[1])) if alias else None


def _fitting(
    index: Index, system: str, at: list[str], siblings: OptionPath, path: OptionPath, known: int
) -> tuple[OptionPath, ...]:
    """The respellings under which the next name exists too."""
    rest = path[known + 1 :]
    return tuple(
        (*path[:known], name, *rest)
        for name in spelling.nearest(path[known], siblings, 5)
        if rest
        and any(
            each == rest[0] or words.is_placeholder(each)
            for each in index.children(system, [*at, name])
        )
    )
