from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import zip_longest
from typing import TypeVar

Item = TypeVar("Item")


def spread(items: Iterable[Item], kind: Callable[[Item], Hashable]) -> list[Item]:
    """One of each kind in turn, so that a run that ends early has still seen all kinds."""
    groups = defaultdict(list)
    for item in items:
        groups[kind(item)].append(item)
    return [item for row in zip_longest(*groups.values()) for item in row if item is not None]
