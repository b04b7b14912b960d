"""The controls, as people type or react them."""

from typing import Literal

Control = Literal[
    "done", "wrong", "deeper", "trust", "human", "stop", "forget", "help", "approve", "deny"
]

_SPELLINGS: dict[str, Control] = {
    "✅": "done",
    "!done": "done",
    "👎": "wrong",
    "🔍": "deeper",
    "🔎": "deeper",
    "!deeper": "deeper",
    "!trust": "trust",
    "!human": "human",
    "!stop": "stop",
    "!forget": "forget",
    "!help": "help",
    "🔓": "approve",
    "!approve": "approve",
    "!deny": "deny",
}
# Variation selectors and skin tones.
_MODIFIERS = dict.fromkeys([0xFE0E, 0xFE0F, *range(0x1F3FB, 0x1F400)])

FOR_TRUSTED_ONLY: frozenset[Control] = frozenset({"trust"})
FOR_ANYONE_ADMITTED: frozenset[Control] = frozenset({"help"})


def read_control(text: str) -> Control | None:
    """A command may have words after it. An emoji stands alone, or it is part of a sentence."""
    first, *rest = text[:200].translate(_MODIFIERS).lower().split() or [""]
    if first.startswith("!"):
        return _SPELLINGS.get(first.rstrip(".,:;!"))
    return None if rest else _SPELLINGS.get(first)
