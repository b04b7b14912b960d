"""Patterns of senders whom Genie ignores: a Matrix id, or a glob with `*` and `?`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_LONGEST = 255
_SHAPE = re.compile(r"[@*][!-~]*")


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def read_pattern(text: str) -> str:
    """In lower case. Raises ValueError for one that could match nobody."""
    pattern = text.strip().lower()
    name, _, server = pattern.partition(":")
    is_whole = "*" in pattern or (len(name) > 1 and server)
    if not (len(pattern) <= _LONGEST and _SHAPE.fullmatch(pattern) and is_whole):
        raise ValueError('write an id, such as "@name:example.org", or "@*:example.org" for all')
    return pattern


def matching(patterns: Iterable[str], ids: Iterable[str], *, trusted: bool) -> list[str]:
    """A glob spares trusted people, so that blocking a server locks no moderator out."""
    names = [id.lower() for id in ids]
    return [
        pattern
        for pattern in patterns
        if pattern in names or (is_glob(pattern) and not trusted and _covers(pattern, names))
    ]


def _covers(glob: str, names: list[str]) -> bool:
    # Brackets belong to an IPv6 server name.
    return any(fnmatchcase(name, glob.replace("[", "[[]")) for name in names)
