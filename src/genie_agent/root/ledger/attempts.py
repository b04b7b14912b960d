"""Counts how often root has died while taking in an event, which its channel repeats."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator

from genie_agent.core.errors import Refused

_TABLE = "CREATE TABLE IF NOT EXISTS attempts (key TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID"
_BEGIN = """
    INSERT INTO attempts VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count
"""


class Attempts:
    def __init__(
        self,
        db: sqlite3.Connection,
        transaction: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        self._transaction = transaction
        self._db = db
        self._under_way: dict[str, int] = {}

    @contextlib.contextmanager
    def at(self, key: str) -> Iterator[int]:
        """Gives the number of earlier attempts that neither returned nor raised."""
        if key in self._under_way:  # The channel is impatient.
            yield self._under_way[key]
            return
        self._under_way[key] = 0
        try:
            # If the ledger cannot be written, the attempt itself reports that.
            with contextlib.suppress(Refused), self._transaction():
                self._db.execute(_TABLE)
                self._under_way[key] = self._db.execute(_BEGIN, [key]).fetchall()[0][0] - 1
            yield self._under_way[key]
        finally:
            del self._under_way[key]
            with contextlib.suppress(Refused), self._transaction():
                self._db.execute("DELETE FROM attempts WHERE key = ?", [key])
