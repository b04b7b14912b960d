"""Which devices need a new session, and which keys to ask for. Anyone can cause both, so both
are rationed."""

import itertools
import time
from typing import NamedTuple, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

# As the spec asks, and as other clients do.
NEW_SESSION_EVERY_S = 3600
_KEPT, _AT_ONCE = 1000, 20


class Sender(NamedTuple):
    user: str
    # The device's Curve25519 key. Empty if the event did not say, and then it means all of them.
    key: str


class MissingKey(NamedTuple):
    room: str
    session: str
    sender: Sender
    # Of the earliest message that waits for it.
    message_index: int


class Mending:
    def __init__(self) -> None:
        self.missing: dict[tuple[str, str], MissingKey] = {}
        self._to_ask: dict[tuple[str, Sender], MissingKey] = {}
        self._broken: dict[Sender, None] = {}
        self._mended_at: dict[Sender, float] = {}

    def note_broken(self, sender: Sender) -> None:
        last = self._mended_at.get(sender)
        if last is None or time.monotonic() - last >= NEW_SESSION_EVERY_S:
            _put(self._broken, sender, None)

    def note_missing(self, key: MissingKey) -> None:
        """A device shares only its latest key for a room again, and only over a sound session."""
        if (key.room, key.session) not in self.missing:
            _put(self.missing, (key.room, key.session), key)
            _put(self._to_ask, (key.room, key.sender), key)
            self.note_broken(key.sender)

    def next_broken(self) -> list[Sender]:
        senders = list(itertools.islice(self._broken, _AT_ONCE))
        for sender in senders:
            del self._broken[sender]
            _put(self._mended_at, sender, time.monotonic())
        return senders

    def next_to_ask(self) -> list[MissingKey]:
        """None of a device that still waits for its new session."""
        ready = [at for at, key in self._to_ask.items() if key.sender not in self._broken]
        return [self._to_ask.pop(at) for at in ready[:_AT_ONCE]]

    def put_back(self, senders: list[Sender], keys: list[MissingKey]) -> None:
        for sender in senders:
            self._broken[sender] = None
        for key in keys:
            self._to_ask.setdefault((key.room, key.sender), key)

    @property
    def has_work(self) -> bool:
        return bool(self._broken or self._to_ask)


def _put(table: dict[Key, Value], key: Key, value: Value) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > _KEPT:
        del table[next(iter(table))]
