"""Compares a patch's syntax with what the repair rules yield, and says what it changes."""

import sys
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TypedDict

from genie_agent.core import diff
from genie_agent.repair import effects, hunks, shape
from genie_agent.repair.source import Source

Files = dict[str, str]

_MOST_EFFECTS = 12
_MOST_LEFT_OUT = 6


class Accepted(TypedDict):
    """A rule's files, and for some of them the shape of another way to write the same."""

    files: Files
    shapes: dict[str, str]


def accepted_part(changes: diff.Changes, ways: Sequence[Accepted], pasted: bool) -> Files | None:
    """The files with no more of the patch than comes to the same syntax trees as one of those."""
    sys.setrecursionlimit(20_000)

    def look(name: str, text: str) -> str:
        return shape.digest(Source(name, text, pasted=pasted))

    for way in ways:
        found = {}
        for name in way["files"].keys() & changes.keys():
            (before, after), meant = changes[name], way["files"][name]
            wanted = way["shapes"].get(name) or look(name, meant)
            parts = hunks.parts(before or "", after, meant)
            if (part := next((x for x in parts if look(name, x) == wanted), None)) is not None:
                found[name] = part
        if found.keys() == way["files"].keys():
            return found
    return None


def without_each_hunk(changes: diff.Changes) -> list[Files]:
    """Nothing for a patch of one hunk, or of too many to try."""
    count = len(_hunks(changes))
    return [without(changes, [n]) for n in range(count)] if 1 < count <= _MOST_LEFT_OUT else []


def without(changes: diff.Changes, numbers: Sequence[int]) -> Files:
    """A new file that loses its hunk is left out."""
    kept = [each for n, each in enumerate(_hunks(changes)) if n not in numbers]
    return {
        name: hunks.applied(before or "", (hunk for file, hunk in kept if file == name))
        for name, (before, _) in changes.items()
        if any(file == name for file, _ in kept)
    }


def effects_of(changes: diff.Changes, pasted: bool) -> list[str]:
    sys.setrecursionlimit(20_000)
    said = list(
        chain.from_iterable(
            effects.between(
                None if before is None else Source(name, before, pasted=pasted),
                Source(name, after, pasted=pasted),
            )
            for name, (before, after) in changes.items()
        )
    )
    more = len(said) - _MOST_EFFECTS
    return said[:_MOST_EFFECTS] + [f"makes {more} more changes"] * (more > 0)


def taken_back(original: str, current: str, old: str) -> str:
    """The current text, less its changes to the lines on which the original has `old`."""
    first = original.count("\n", 0, original.index(old))
    last = first + old.rstrip("\n").count("\n")
    apart = (x for x in hunks.of(original, current) if x.stop <= first or x.start > last)
    return hunks.applied(original, apart)


def _hunks(changes: Mapping[str, tuple[str | None, str]]) -> list[tuple[str, diff.Edit]]:
    return [(name, hunk) for name, texts in changes.items() for hunk in diff.edits(*texts)]
