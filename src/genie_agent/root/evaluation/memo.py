import time
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """The latest few values, in memory only."""

    def __init__(self, size: int, life_s: float = float("inf")) -> None:
        self._size = size
        self._life_s = life_s
        self._values: dict[Hashable, tuple[float, Value]] = {}

    def get(self, key: Hashable) -> Value | None:
        made, value = self._values.get(key, (0, None))
        return value if time.monotonic() - made < self._life_s else None

    def put(self, key: Hashable, value: Value) -> None:
        self._values.pop(key, None)
        self._values[key] = (time.monotonic(), value)
        if len(self._values) > self._size:
            del self._values[next(iter(self._values))]

    def clear(self) -> None:
        self._values.clear()
