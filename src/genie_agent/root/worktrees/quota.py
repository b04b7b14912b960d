"""Bounds the disk that all worktrees take together, and each sender's part of it."""

import hashlib
import stat
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from genie_agent.core.errors import Refused
from genie_agent.daemon.folders import walk

_BLOCK = 4096


@dataclass(frozen=True)
class Footprint:
    # Trees of one family are hard links to the same files, which take `shared` bytes once.
    family: tuple[int, int]
    shared: int
    # Its folders, and the files that edits wrote.
    own: int


def on_disk(size: int) -> int:
    return max(-(-size // _BLOCK), 1) * _BLOCK


def measure(top: Path) -> Footprint:
    shared = own = 0
    largest = (0, 0)
    for _, found in walk(top):
        if stat.S_ISDIR(found.st_mode):
            own += on_disk(found.st_size)
        else:
            shared += on_disk(found.st_size)
            largest = max(largest, (found.st_size, found.st_ino))
    return Footprint((largest[1], shared), shared, own)


def mark_of(sender: str) -> str:
    """It ends the names of that sender's folders, so that a restart still knows whose they are."""
    return "-" + hashlib.sha256(sender.encode()).hexdigest()[:12]


def mark_in(folder: str) -> str:
    return "".join(folder.partition("-")[1:])


class TreeQuota:
    def __init__(self, folder: Path, limit: int) -> None:
        self._folder = folder
        self._limit = limit
        self._lock = threading.Lock()
        self._held: dict[Path, Footprint] = {}
        self._counted = False

    def count_existing(self) -> None:
        """Call it before making a folder. Only the first call does any work."""
        with self._lock:
            if not self._counted:
                self._held = {top: measure(top) for top in self._folder.glob("*/*")}
                self._counted = True

    def footprint(self, top: Path) -> Footprint:
        return self._held.get(top) or measure(top)

    def claim(self, top: Path, footprint: Footprint) -> None:
        """A sender's own count twice, so that each leaves as much room as they have taken."""
        with self._lock:
            held = {path: each for path, each in self._held.items() if path.exists()}
            held[top] = footprint
            mine = (each for path, each in held.items() if mark_in(path.name) == mark_in(top.name))
            if _total(held.values()) + _total(mine) > self._limit:
                raise Refused(
                    "too_large",
                    f"there is no room for these files in your share of the {self._limit:,} bytes "
                    "for all worktrees (`limits.all_worktrees_size`). `!forget` in an old thread "
                    "makes room",
                )
            self._held = held


def _total(footprints: Iterable[Footprint]) -> int:
    families: dict[tuple[int, int], int] = {}
    own = 0
    for footprint in footprints:
        families[footprint.family] = footprint.shared
        own += footprint.own
    return own + sum(families.values())
