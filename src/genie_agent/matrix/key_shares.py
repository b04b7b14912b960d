"""Shares out the room for encryption keys, which anyone can send, so that no sender gets all."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple


class StoredKey(NamedTuple):
    session: str
    device: str
    user: str
    # The bot has written in an encrypted room that the user is in.
    is_known: bool


def fairest_first(newest_first: list[StoredKey]) -> list[StoredKey]:
    """Known and unknown users take turns, within each their servers do, then users, then devices.

    So a flood pushes out its own keys, however many devices, accounts or servers it makes up.
    """
    keys = _in_turns(newest_first, lambda key: key.device)
    keys = _in_turns(keys, lambda key: key.user)
    keys = _in_turns(keys, lambda key: (key.is_known, key.user.partition(":")[2]))
    return _in_turns(keys, lambda key: key.is_known)


def _in_turns(keys: list[StoredKey], owner: Callable[[StoredKey], Hashable]) -> list[StoredKey]:
    """Each owner's first key, then each one's second, and so on."""
    turns: defaultdict[Hashable, Iterator[int]] = defaultdict(itertools.count)
    return sorted(keys, key=lambda key: next(turns[owner(key)]))
