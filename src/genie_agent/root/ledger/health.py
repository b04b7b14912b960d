"""Whether the ledger is whole. Root, `status`, `doctor` and `backup` all ask here."""

import asyncio
import contextlib
import sqlite3
import time
from pathlib import Path

from genie_agent.daemon.databases import connect_existing, damage_in

FILE_NAME = "ledger.sqlite"
# Outlasts the ledger, so that a lost one is not taken for a first start.
WITNESS_NAME = "ledger.made"

# Only a ledger leads to these. A restored backup has them before it has a witness.
_TRACES = (
    WITNESS_NAME,
    f"{FILE_NAME}-wal",
    "worktrees/*",
    "archive/*",
    "notes/candidates/*",
    "notes/*/learned*/*",
)
# A check is repeated only after this many times its own duration.
_RESTS_PER_CHECK = 20


def problem_with_ledger(folder: Path) -> str | None:
    """The cause and the remedy. None also if there has never been a ledger."""
    cause = _cause(folder)
    return cause and with_remedy(folder, cause)


def with_remedy(folder: Path, cause: str) -> str:
    return (
        f"the ledger {folder / FILE_NAME} {cause}. Stop Genie and restore a backup. To start "
        f"afresh instead, move ledger.*, worktrees, archive and notes out of {folder}."
    )


def _cause(folder: Path) -> str | None:
    file = folder / FILE_NAME
    if not file.exists():
        return "is missing" if any(any(folder.glob(trace)) for trace in _TRACES) else None
    # Before SQLite sees it, which would delete the log beside an empty file.
    if file.stat().st_size == 0:
        return "has been emptied"
    if damage := damage_in(file):
        return f"is damaged: {damage}"
    with contextlib.suppress(sqlite3.Error), contextlib.closing(connect_existing(file)) as db:
        if db.execute("PRAGMA user_version").fetchone() == (0,):
            return "has been emptied"
    return None


class Health:
    """Of a ledger that is open."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._inode = (folder / FILE_NAME).stat().st_ino
        self._checking: asyncio.Task[None] | None = None
        self._next_check = 0.0
        self._problem: str | None = None

    def note_damage(self, error: sqlite3.Error) -> str:
        self._problem = with_remedy(self._folder, f"is damaged: {error}")
        return self._problem

    async def problem(self, patience_s: float) -> str | None:
        """A check that takes longer goes on, and a later call has its result."""
        file = self._folder / FILE_NAME
        if not file.exists() or file.stat().st_ino != self._inode:
            return with_remedy(self._folder, "has been deleted or replaced")
        if not self._checking and time.monotonic() >= self._next_check:
            self._checking = asyncio.create_task(self._check())
        if self._checking:
            await asyncio.wait([self._checking], timeout=patience_s)
        return self._problem

    async def _check(self) -> None:

        def check() -> tuple[str | None, float]:
            began = time.thread_time()
            return problem_with_ledger(self._folder), time.thread_time() - began

        try:
            problem, took_s = await asyncio.to_thread(check)
            self._problem = self._problem or problem
            self._next_check = time.monotonic() + took_s * _RESTS_PER_CHECK
        finally:
            self._checking = None
