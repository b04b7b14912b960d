"""A homeserver's reply, without the padding that senders can put in their events.

One event of 64 kB can hold 20,000 empty lists, which take 1.4 MB once parsed, or nest them so
deeply that the whole reply cannot be parsed.
"""

import json
import re
from typing import Any

# What the daemon parses in a few milliseconds.
_REPLY_VALUES = 50_000
# Several times what the largest honest message has.
_CONTENT_VALUES = 500
_DEPTH = 50
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')
# The keys under which a sender's own JSON lies: in events, and in devices' keys.
_FREE_FORM = ("content", "prev_content", "signatures", "keys", "algorithms")


def is_plain(reply: bytes) -> bool:
    return sum(map(reply.count, b"[{,")) <= _REPLY_VALUES


def thinned(reply: bytes) -> bytes:
    try:
        value = json.loads(reply)
    except RecursionError:
        value = json.loads(_shallow(reply))
    text = json.dumps(_thin(value, _DEPTH), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")


def _thin(value: Any, depth: int) -> Any:
    if depth == 0:
        return None
    if isinstance(value, list):
        return [_thin(each, depth - 1) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _thin(_lightest(each) if key in _FREE_FORM else each, depth - 1)
        for key, each in value.items()
    }


def _lightest(value: Any) -> Any:
    """As many of an object's fields as fit. A message's own are light, so they stay."""
    if not isinstance(value, dict):
        return value if _weight(value) <= _CONTENT_VALUES else None
    kept, room = {}, _CONTENT_VALUES
    for weight, key in sorted((_weight(each), key) for key, each in value.items()):
        if (room := room - weight) >= 0:
            kept[key] = value[key]
    return kept


def _weight(value: Any) -> int:
    seen = [value]
    for each in seen:
        if len(seen) > _CONTENT_VALUES:
            break
        if isinstance(each, dict | list):
            seen += each.values() if isinstance(each, dict) else each
    return len(seen)


def _shallow(reply: bytes) -> bytes:
    """With null for what is nested too deeply."""
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(reply):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _DEPTH:
                kept += [reply[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            start = token.end() if depth == _DEPTH else start
            depth -= 1
    return b"".join([*kept, reply[start:]])
