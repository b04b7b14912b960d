"""Appends to the ledger and reads it back."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from genie_agent.config.locate import ConfigError
from genie_agent.core.redactor import Redactor
from genie_agent.root.ledger.events import KINDS, Event, Record
from genie_agent.root.ledger.views import Views

FILE_NAME = "ledger.sqlite"
FORMAT = 1

E = TypeVar("E", bound=Event)

_RECORDS = """
    SELECT position, at, thread, turn, kind, facts, body
    FROM events LEFT JOIN bodies USING (position)
"""


class Ledger:
    def __init__(
        self, folder: Path, redactor: Redactor, clock: Callable[[], float] = time.time
    ) -> None:
        self._db = _open(folder / FILE_NAME)
        self._redactor = redactor
        self.clock = clock
        self.views = Views(self._db)

    def close(self) -> None:
        self._db.close()

    @contextlib.contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Every commit outlives `kill -9`. A durable one outlives a power cut too."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def append(
        self, thread: str, turn: int | None, event: E, body: dict[str, Any] | None = None
    ) -> Record[E]:
        """Redacts the body on its way in, so the returned record is safe to pass on."""
        at, body = self.clock(), self._redactor.redact_json(body or {})
        with self.transaction():
            row = [at, thread, turn, type(event).__name__, json.dumps(vars(event))]
            added = self._db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", row)
            record = Record(added.lastrowid or 0, at, thread, turn, event, body)
            if body:
                text = json.dumps(body, ensure_ascii=False)
                self._db.execute("INSERT INTO bodies VALUES (?, ?)", [record.position, text])
            self.views.apply(record)
        return record

    def read(
        self, thread: str, *kinds: type[E], after: int = 0, turn: int | None = None
    ) -> list[Record[E]]:
        """The thread's records of those kinds, or of every kind, in order."""
        names = [kind.__name__ for kind in kinds] or list(KINDS)
        query = f"{_RECORDS} WHERE thread = ? AND kind IN ({','.join('?' * len(names))})"
        rows = self._db.execute(
            f"{query} AND position > ? ORDER BY position", [thread, *names, max(after, turn or 0)]
        )
        return [_record(*row) for row in rows if turn in (None, row[3])]

    def at(self, position: int, kind: type[E]) -> Record[E]:
        query = f"{_RECORDS} WHERE position = ? AND kind = ?"
        return _record(*self._db.execute(query, [position, kind.__name__]).fetchone())


def _record(
    position: int, at: float, thread: str, turn: int | None, kind: str, facts: str, body: str | None
) -> Record[Any]:
    event = KINDS[kind](**json.loads(facts))
    return Record(position, at, thread, turn, event, json.loads(body) if body else {})


def _open(file: Path) -> sqlite3.Connection:
    try:
        db = sqlite3.connect(file, isolation_level=None)
        (found,) = db.execute("PRAGMA user_version").fetchone()
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON")
    except sqlite3.Error as error:
        raise ConfigError(f"state_dir: cannot open {file}: {error}.") from None
    if found > FORMAT:
        raise ConfigError(f"state_dir: {file} has the newer format {found}. Upgrade Genie.")
    if found == 0:
        schema = files("genie_agent.root.ledger").joinpath("schema.sql").read_text()
        db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT")
    return db
