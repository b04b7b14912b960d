"""Appends to the ledger and reads it back."""

import asyncio
import bisect
import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import structlog
from pydantic_core import from_json, to_json

from genie_agent.config.locate import ConfigError
from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.daemon.databases import is_damage
from genie_agent.daemon.files import write_private
from genie_agent.daemon.steady_clock import SteadyClock
from genie_agent.root.ledger.attempts import Attempts
from genie_agent.root.ledger.events import KINDS, Body, Event, Record
from genie_agent.root.ledger.health import FILE_NAME as FILE_NAME
from genie_agent.root.ledger.health import WITNESS_NAME, Health, problem_with_ledger
from genie_agent.root.ledger.views import Views

log = structlog.get_logger()

FORMAT = 1
# So many bytes of bodies are read, written or erased before the loop gets its turn.
BATCH_SIZE = 1024 * 1024

E = TypeVar("E", bound=Event)

# The most that threads age by while the host is off.
_REBOOT_S = 7 * 24 * 3600
_DISK_FULL = "root cannot write its ledger; the disk may be full"
_EVENTS_SCANNED_AT_ONCE = 500
_RECORDS = """
    SELECT position, at, thread, turn, kind, facts, body
    FROM events LEFT JOIN bodies USING (position)
"""


class CannotRecord(Refused):
    def __init__(self, cause: str = _DISK_FULL, code: str = "disk") -> None:
        super().__init__(code, cause)


class _Redacted(dict[str, Any]):
    """Only `Ledger.redacted` makes one."""


class Ledger:
    def __init__(
        self, folder: Path, redactor: Redactor, clock: Callable[[], float] = time.time
    ) -> None:
        self._db = _open(folder)
        self._redactor = redactor
        self.clock = clock
        newest = self._db.execute("SELECT at FROM events ORDER BY position DESC LIMIT 1").fetchone()
        self.steady = SteadyClock(self._db, last_used=newest and newest[0], reboot_s=_REBOOT_S)
        self.health = Health(folder)
        self.attempts = Attempts(self._db, self.transaction)
        self.views = Views(self._db, lambda: self.clock(), lambda: self.steady.now())
        # Each hears of every record, once it is committed. `root/listeners.py` lists them.
        self.listeners: list[Callable[[Record[Event]], object]] = []
        self._uncommitted: list[Record[Event]] = []
        self._durable: bool | None = None
        # A crash may have left erased text in the log.
        self._erased = True
        self.empty_the_log()

    def close(self) -> None:
        self._db.close()

    @contextlib.contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Every commit outlives `kill -9`. A durable one outlives a power cut too."""
        if self._db.in_transaction:
            yield
            return
        if durable != self._durable:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        records = self._uncommitted = []
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.Error as error:
            _raise_if_disk_is_full(error)
            if is_damage(error):
                raise CannotRecord(self.health.note_damage(error), "ledger") from error
            raise
        self.empty_the_log()
        for record in records:
            self._announce(record)

    def append(
        self, thread: str, turn: int | None, event: E, body: Body | None = None
    ) -> Record[E]:
        """Redacts the body on its way in, so the returned record is safe to pass on."""
        if body and not event.erased:
            raise TypeError(f"{event.stored_as} declares no body, so nothing would erase one")
        if not isinstance(body, _Redacted):
            body = self._redactor.redact_json(body or {})
        at = self.clock()
        with self.transaction():
            row = [at, thread, turn, event.stored_as, to_json(vars(event)).decode()]
            added = self._db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", row)
            record = Record(added.lastrowid or 0, at, thread, turn, event, body)
            if body:
                self._store_body(record.position, body)
            self.views.apply(record)
            self._uncommitted.append(record)
        return record

    async def redacted(self, body: Body) -> Body:
        """Does `append`'s redacting beforehand, off the loop. For a body that may be large."""
        return _Redacted(await asyncio.to_thread(self._redactor.redact_json, body))

    def empty_the_log(self) -> None:
        """After an erasure. A reader such as a backup can be in the way, and is not waited for."""
        if self._erased:
            self._db.execute("PRAGMA busy_timeout = 0")
            with contextlib.suppress(sqlite3.OperationalError):  # The next commit tries again.
                (busy, *_) = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                self._erased = bool(busy)
            self._db.execute("PRAGMA busy_timeout = 5000")

    def erase(self, records: Iterable[Record[Event]]) -> None:
        """Removes their bodies from the disk. That they happened stays."""
        with self.transaction(durable=True):
            positions = [(record.position,) for record in records]
            self._db.executemany("DELETE FROM bodies WHERE position = ?", positions)
            self._erased = True

    async def erase_gradually(self, records: Iterable[Record[Event]]) -> None:
        """For a whole thread, whose bodies would take too long at once."""
        for batch in self._batches(records):
            self.erase(batch)
            await asyncio.sleep(0)

    async def read_gradually(self, thread: str) -> AsyncIterator[list[Record[Event]]]:
        """All records that the thread has now, in batches, each read when it is asked for."""
        for batch in self._batches(self.read(thread, bodies=False)):
            yield [self.at(record.position, Event) for record in batch]
            await asyncio.sleep(0)

    def _batches(self, records: Iterable[Record[Event]]) -> Iterator[list[Record[Event]]]:
        query = "SELECT length(CAST(body AS BLOB)) FROM bodies WHERE position = ?"
        batch, size = [], 0
        for record in records:
            batch.append(record)
            size += (self._db.execute(query, [record.position]).fetchone() or [0])[0]
            if size > BATCH_SIZE:
                yield batch
                batch, size = [], 0
        yield batch

    def rewrite(self, record: Record[Event], body: Body) -> None:
        with self.transaction(durable=True):
            self.erase([record])
            self._store_body(record.position, self._redactor.redact_json(body))

    def restore(self, bodies: Mapping[int, Body]) -> None:
        """A body that has been rewritten meanwhile stays as it is."""
        with self.transaction(durable=True):
            for position, body in bodies.items():
                self._store_body(position, body)

    def read(
        self,
        thread: str,
        *kinds: type[E],
        after: int = 0,
        turn: int | None = None,
        bodies: bool = True,
    ) -> list[Record[E]]:
        """The thread's records of those kinds, or of every kind, in order."""
        names = [kind.stored_as for kind in kinds] or list(KINDS)
        source = _RECORDS if bodies else "SELECT *, NULL FROM events"
        query = f"{source} WHERE thread = ? AND kind IN ({','.join('?' * len(names))})"
        query += " AND position > ? AND (? IS NULL OR turn = ?) ORDER BY position"
        rows = self._db.execute(query, [thread, *names, max(after, turn or 0), turn, turn])
        return [_record(*row) for row in rows]

    def at(self, position: int, kind: type[E]) -> Record[E]:
        record = _record(*self._db.execute(f"{_RECORDS} WHERE position = ?", [position]).fetchone())
        if not isinstance(record.event, kind):
            raise TypeError(f"{position} is no {kind.__name__}")
        return record

    def latest(self, thread: str, *kinds: type[E]) -> Record[E] | None:
        query = "SELECT max(position) FROM events WHERE thread = ? AND kind = ?"
        found = [(self._db.execute(query, [thread, k.stored_as]).fetchone()[0], k) for k in kinds]
        position, kind = max(found, key=lambda each: each[0] or 0)
        return self.at(position, kind) if position else None

    def newest(self, kind: type[E], most: int) -> list[Record[E]]:
        """From all threads, in order. Only for the kinds that are landmarks."""
        query = "SELECT position FROM landmarks WHERE kind = ? ORDER BY position DESC LIMIT ?"
        found = self._db.execute(query, [kind.stored_as, most]).fetchall()
        return [self.at(position, kind) for (position,) in reversed(found)]

    async def scan(self, since: float, *kinds: type[Event]) -> AsyncIterator[Record[Event]]:
        """All threads' records of those kinds, without bodies. Answers go on meanwhile."""
        (last,) = self._db.execute("SELECT coalesce(max(position), 0) FROM events").fetchone()
        first = bisect.bisect(range(1, last + 1), since, key=lambda p: self.at(p, Event).at) + 1
        query = "SELECT *, NULL FROM events WHERE position BETWEEN ? AND ?"
        query += f" AND kind IN ({','.join('?' * len(kinds))})"
        for start in range(first, last + 1, _EVENTS_SCANNED_AT_ONCE):
            values = [start, start + _EVENTS_SCANNED_AT_ONCE - 1, *(k.stored_as for k in kinds)]
            for row in self._db.execute(query, values).fetchall():
                yield _record(*row)
            await asyncio.sleep(0)

    def _store_body(self, position: int, body: Body) -> None:
        text = to_json(body).decode()
        self._db.execute("INSERT OR IGNORE INTO bodies VALUES (?, ?)", [position, text])

    def _announce(self, record: Record[Event]) -> None:
        for listener in self.listeners:
            try:
                listener(record)
            except Exception:  # The event has happened, whatever became of this listener.
                log.exception("listener failed", thread=record.thread)


def _record(
    position: int, at: float, thread: str, turn: int | None, kind: str, facts: str, body: str | None
) -> Record[Any]:
    event = KINDS[kind](**from_json(facts, cache_strings="keys"))
    # The parser's cache of strings would keep short texts in memory after their erasure.
    content = from_json(body, cache_strings="keys") if body else {}
    return Record(position, at, thread, turn, event, content)


def _raise_if_disk_is_full(error: sqlite3.Error) -> None:
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        raise CannotRecord from error


def _open(folder: Path) -> sqlite3.Connection:
    file = folder / FILE_NAME
    if problem := problem_with_ledger(folder):
        raise ConfigError(f"state_dir: {problem}")
    if not file.exists():
        write_private(file, _new_ledger())  # Whole or not at all, so an empty file is a fault.
    try:
        db = sqlite3.connect(file, isolation_level=None)
        (found,) = db.execute("PRAGMA user_version").fetchone()
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON")
    except sqlite3.Error as error:
        _raise_if_disk_is_full(error)  # That may pass, so root is to be restarted.
        raise ConfigError(f"state_dir: cannot open {file}: {error}.") from None
    if found > FORMAT:
        raise ConfigError(f"state_dir: {file} has the newer format {found}. Upgrade Genie.")
    with contextlib.suppress(OSError):  # On a full disk, the next start makes it.
        (folder / WITNESS_NAME).touch()
    return db


def _new_ledger() -> bytes:
    schema = files("genie_agent.root.ledger").joinpath("schema.sql").read_text()
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"{schema} PRAGMA user_version = {FORMAT}")
        return db.serialize()
