"""Takes a patch apart, to find the part that a rule yields or that an error needs."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import combinations

from genie_agent.core import diff

_NEAR_LINES = 3
_MOST_COMBINED = 8


def of(before: str, after: str) -> list[diff.Edit]:
    """As fine as lines allow, so that a change comes apart from the one on the next line."""
    return [piece for edit in diff.edits(before, after) for piece in _pieces(edit)]


def applied(before: str, hunks: Iterable[diff.Edit]) -> str:
    lines, pieces, at = diff.lines(before), [], 0
    for hunk in hunks:
        pieces += [*lines[at : hunk.start], *hunk.added]
        at = hunk.stop
    return "".join([*pieces, *lines[at:]])


def parts(before: str, after: str, meant: str) -> Iterator[str]:
    """The file with each part of the patch that lies where `meant` differs, the smallest first."""
    wanted = diff.edits(before, meant)
    near = [
        hunk
        for hunk in of(before, after)
        if any(
            x.start - _NEAR_LINES <= hunk.stop and hunk.start <= x.stop + _NEAR_LINES
            for x in wanted
        )
    ]
    for size in range(1, len(near)) if len(near) <= _MOST_COMBINED else ():
        yield from (applied(before, chosen) for chosen in combinations(near, size))
    yield from (applied(before, near), after)


def _pieces(edit: diff.Edit) -> Iterator[diff.Edit]:
    if not 0 < len(edit.removed) * len(edit.added) <= 400:
        yield edit
        return
    at = 0
    for number, line in enumerate(edit.removed):
        likeness = [SequenceMatcher(None, line[:200], x[:200]).ratio() for x in edit.added[at:]]
        best = likeness.index(max(likeness)) if max(likeness, default=0) > 0.5 else None
        if best:
            yield diff.Edit(edit.start + number, 0, [], edit.added[at : at + best])
        partner = [] if best is None else [edit.added[at + best]]
        yield diff.Edit(edit.start + number, 0, [line], partner)
        at += 0 if best is None else best + 1
    if edit.added[at:]:
        yield diff.Edit(edit.stop, 0, [], edit.added[at:])
