"""The clock that things age by. Setting the host's clock does not move it.

It follows the kernel's uptime, which also runs while the daemon does not. Only across a reboot
must it believe the host's clock, and then it believes no more than a bounded time.
"""

import contextlib
import sqlite3
import time
from dataclasses import astuple, dataclass
from pathlib import Path

_TABLE = """
    CREATE TABLE IF NOT EXISTS steady_clock (
        id INTEGER PRIMARY KEY CHECK (id = 1), steady REAL, wall REAL, uptime REAL, boot TEXT
    )
"""


@dataclass(frozen=True)
class _Reading:
    steady: float
    wall: float
    uptime: float
    boot: str


class SteadyClock:
    def __init__(self, db: sqlite3.Connection, *, last_used: float | None, reboot_s: float) -> None:
        """A database without a reading counts as rebooted since `last_used`, if it was used."""
        self._db = db
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        start = last_used or time.time()
        last = self._saved() or _Reading(start, start, 0, "")
        if last.boot == self._boot:
            self._offset = last.steady - last.uptime
        else:
            passed = min(max(time.time() - last.wall, 0), reboot_s)
            self._offset = last.steady + passed - _uptime()
        self.save()

    def now(self) -> float:
        return _uptime() + self._offset

    def save(self) -> None:
        """Time up to the last saving counts in full after a reboot."""
        reading = _Reading(self.now(), time.time(), _uptime(), self._boot)
        # On a full disk the earlier reading serves.
        with contextlib.suppress(sqlite3.OperationalError), self._db:
            self._db.execute(_TABLE)
            self._db.execute("REPLACE INTO steady_clock VALUES (1, ?, ?, ?, ?)", astuple(reading))

    def _saved(self) -> _Reading | None:
        if not self._db.execute("PRAGMA table_info(steady_clock)").fetchall():
            return None
        row = self._db.execute("SELECT steady, wall, uptime, boot FROM steady_clock").fetchone()
        return _Reading(*row) if row else None


def _uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # This one counts a suspension too.
