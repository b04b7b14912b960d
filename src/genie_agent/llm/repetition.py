"""Tells when a model has fallen into a loop, which it would follow until its tokens ran out."""

from pydantic_core import to_json

_TIMES, _SHORTEST_LOOP = 4, 800
_LONGEST_PERIOD = 2000
_ANCHOR, _PERIODS_TRIED = 48, 16
WINDOW = _TIMES * _LONGEST_PERIOD


def is_looping(text: str, request: str) -> bool:
    """Whether `text` ends in one passage over and over, and did not copy that from `request`."""
    anchor, end = text[-_ANCHOR:], len(text) - 1
    for _ in range(_PERIODS_TRIED):
        if (found := text.rfind(anchor, 0, end)) < 0:
            break
        period, end = len(text) - _ANCHOR - found, found + _ANCHOR - 1
        size = max(_TIMES * period, _SHORTEST_LOOP)
        if size <= len(text) and (loop := text[-size:])[period:] == loop[:-period]:
            # A trace of an endless recursion is such a text, and may be quoted.
            return loop not in request and to_json(loop).decode()[1:-1] not in request
    return False
