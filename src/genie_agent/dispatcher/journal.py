"""All that a dispatcher keeps. Each step is one transaction, so a crash leaves none half done."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal, TypeVar

import structlog
from pydantic_core import from_json, to_json

from genie_agent.config.locate import ConfigError
from genie_agent.config.values import MIB
from genie_agent.core.errors import Refused
from genie_agent.core.text import printable, tail
from genie_agent.daemon.databases import damage_in
from genie_agent.daemon.steady_clock import SteadyClock
from genie_agent.dispatcher.workspace import Contents, Given
from genie_agent.wire.expert import Edit, ExpertReply

log = structlog.get_logger()

FORMAT = 1

T = TypeVar("T")

# Even with every byte escaped, these fit a frame.
_TRANSCRIPT_SIZE = 3 * MIB
# The most that conversations age by while the host is off.
_REBOOT_S = 24 * 3600
_LINES_AT_ONCE = 100
_PAUSE_WHILE_FULL_S = 2
# With no write-ahead log and deleted rows overwritten, what is forgotten is in no file.
_PRAGMAS = """
PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;
PRAGMA synchronous = EXTRA; PRAGMA cache_size = -256;
"""


class DiskFull(Refused):
    def __init__(self) -> None:
        super().__init__("disk", "the dispatcher cannot write its journal; the disk may be full")


@dataclass(frozen=True)
class Escalation:
    id: int
    thread: str
    key: str
    text: str
    deadline: float
    has_files: bool
    attempts: int
    reply: str | None


@dataclass(frozen=True)
class Outage:
    problem: Literal["quota", "token"]
    until: float
    token_edition: str


async def when_there_is_room(write: Callable[[], T]) -> T:
    while True:
        try:
            return write()
        except DiskFull as error:
            log.error("cannot record; will try again", cause=str(error))
        await asyncio.sleep(_PAUSE_WHILE_FULL_S)


class Journal:
    def __init__(self, folder: Path) -> None:
        if damage := damage_in(file := folder / "journal.db"):
            remedy = "Restore a backup, or delete it, and the expert forgets its conversations"
            raise ConfigError(f"state_dir: {file} is damaged: {damage}. {remedy}.")
        self._db = db = sqlite3.connect(file)
        db.executescript(_PRAGMAS)
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise ConfigError(f"state_dir: a newer Genie wrote {folder}. Upgrade Genie.")
        if not found:
            schema = Path(__file__).with_name("schema.sql").read_text()
            db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT")
        (last_used,) = db.execute("SELECT max(used_at) FROM conversations").fetchone()
        self.steady = SteadyClock(db, last_used=last_used, reboot_s=_REBOOT_S)

    def close(self) -> None:
        self.steady.save()
        self._db.close()

    def threads(self) -> list[str]:
        return [thread for (thread,) in self._db.execute("SELECT thread FROM conversations")]

    def has_seen(self, thread: str, key: str) -> bool:
        query = "SELECT 1 FROM seen WHERE thread = ? AND key = ?"
        return self._db.execute(query, [thread, key]).fetchone() is not None

    def accept(
        self, thread: str, key: str, text: str, deadline: float, files: Mapping[str, Given] | None
    ) -> None:
        with self._transaction() as db:
            db.execute("INSERT INTO seen VALUES (?, ?)", [thread, key])
            db.execute(
                "INSERT OR IGNORE INTO conversations (thread, used_at) VALUES (?, ?)",
                [thread, self.steady.now()],
            )
            id = db.execute(
                "INSERT INTO escalations (thread, key, text, deadline, has_files)"
                " VALUES (?, ?, ?, ?, ?)",
                [thread, key, text, deadline, files is not None],
            ).lastrowid
            rows = ((thread, id, path, *file) for path, file in (files or {}).items())
            db.executemany("INSERT INTO files VALUES (?, ?, ?, ?, ?)", rows)

    def oldest(self, thread: str) -> Escalation | None:
        query = "SELECT * FROM escalations WHERE thread = ? ORDER BY id LIMIT 1"
        row = self._db.execute(query, [thread]).fetchone()
        return Escalation(*row) if row else None

    def open(self, escalation: Escalation) -> None:
        """Its files become the conversation's, whatever becomes of the turn."""
        thread, id, package = escalation.thread, escalation.id, printable(escalation.text)
        with self._transaction() as db:
            db.execute("INSERT OR IGNORE INTO lines VALUES (NULL, ?, ?, ?)", [thread, id, package])
            if escalation.has_files:
                db.execute("DELETE FROM files WHERE thread = ? AND tree < ?", [thread, id])
                db.execute(
                    "UPDATE conversations SET tree = ?, edits = '[]' WHERE thread = ?", [id, thread]
                )

    def attempt(self, escalation: Escalation) -> Contents:
        """Counts one, and gives the conversation as its last finished turn left it."""
        with self._transaction() as db:
            db.execute(
                "UPDATE escalations SET attempts = attempts + 1 WHERE id = ?", [escalation.id]
            )
        tree, edits, session = db.execute(
            "SELECT tree, edits, session FROM conversations WHERE thread = ?", [escalation.thread]
        ).fetchone()
        rows = db.execute(
            "SELECT path, type, data FROM files WHERE thread = ? AND tree = ?",
            [escalation.thread, tree],
        )
        files = {path: Given(type, data) for path, type, data in rows}
        return Contents(files, [Edit(**edit) for edit in from_json(edits)], session)

    def drop_session(self, thread: str) -> bool:
        """Returns whether there was one."""
        query = "UPDATE conversations SET session = NULL WHERE thread = ? AND session NOT NULL"
        with self._transaction() as db:
            return db.execute(query, [thread]).rowcount > 0

    def finish(self, escalation: Escalation, reply: ExpertReply, session: bytes | None) -> None:
        """A turn without a review leaves the conversation as it was."""
        with self._transaction() as db:
            db.execute(
                "UPDATE escalations SET reply = ? WHERE id = ?",
                [reply.model_dump_json(), escalation.id],
            )
            if reply.text is not None:
                db.execute(
                    "UPDATE conversations SET edits = ?, session = ? WHERE thread = ?",
                    [to_json(reply.edits).decode(), session, escalation.thread],
                )

    def delivered(self, escalation: Escalation) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM escalations WHERE id = ?", [escalation.id])
            db.execute(
                "UPDATE conversations SET used_at = ? WHERE thread = ?",
                [self.steady.now(), escalation.thread],
            )
        self.steady.save()

    def used_at(self, thread: str) -> float | None:
        query = "SELECT used_at FROM conversations WHERE thread = ?"
        row = self._db.execute(query, [thread]).fetchone()
        return row[0] if row else None

    def archived(self, thread: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM conversations WHERE thread = ?", [thread])

    def forget(self, thread: str) -> None:
        """Its keys go too, so root may send an escalation again without what was erased."""
        with self._transaction() as db:
            db.execute("DELETE FROM seen WHERE thread = ?", [thread])
            db.execute("DELETE FROM conversations WHERE thread = ?", [thread])

    def add_line(self, thread: str, text: str) -> None:
        with self._transaction() as db:
            db.execute("INSERT INTO lines VALUES (NULL, ?, NULL, ?)", [thread, text])

    def lines(self, thread: str, after: int) -> dict[int, str]:
        query = (
            "SELECT id, text FROM lines WHERE thread = ? AND id > ? AND package IS NULL"
            " ORDER BY id LIMIT ?"
        )
        return dict(self._db.execute(query, [thread, after, _LINES_AT_ONCE]))

    def transcript(self, thread: str) -> str:
        """Its end, if it is long."""
        parts, size = [], 0
        query = "SELECT package, text FROM lines WHERE thread = ? ORDER BY id DESC"
        for package, text in self._db.execute(query, [thread]):
            parts.append(f"# Package\n\n{text}\n\n# Expert" if package else text)
            if (size := size + len(text)) > _TRANSCRIPT_SIZE:
                break
        return tail("\n\n".join(reversed(parts)), _TRANSCRIPT_SIZE)

    def outage(self) -> Outage | None:
        row = self._db.execute("SELECT problem, until, token_edition FROM outage").fetchone()
        return Outage(*row) if row else None

    def set_outage(self, outage: Outage) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO outage VALUES (1, ?, ?, ?)", astuple(outage))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db:
                yield self._db
        except sqlite3.OperationalError as error:
            # Each transaction makes a file, which a disk with no inode left cannot open.
            if error.sqlite_errorname.startswith(
                ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")
            ):
                raise DiskFull from error
            raise
