"""Reads the index. A new file in its place is noticed at the next use."""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from genie_agent.core import spelling
from genie_agent.root.knowledge.index import layout

_COLUMNS = "id, source, name, weight, name_words, text_words"


class Entry(NamedTuple):
    id: int
    source: str
    name: str
    weight: float
    name_words: str
    text_words: str


@dataclass(frozen=True)
class About:
    # The channel's name, or a folder.
    origin: str
    built_at: float
    # Entries by source.
    sizes: dict[str, int]


class Index:
    """Call `about` first: the other methods read the file that it found."""

    def __init__(self, state_dir: Path) -> None:
        self.file = state_dir / layout.FILE_NAME
        self._database = sqlite3.connect(":memory:")
        self._identity: tuple[int, int] | None = None
        self._about: About | None = None

    def about(self) -> About | None:
        """None if there is no index, or none that can be read."""
        try:
            status = os.stat(self.file)
            if self._identity != (identity := (status.st_ino, status.st_mtime_ns)):
                self._identity, self._about = identity, None
                self._open()
        except (OSError, sqlite3.Error, LookupError):
            self._identity = self._about = None
        return self._about

    def close(self) -> None:
        self._database.close()

    def named(self, name: str) -> list[Entry]:
        """In any letter case, the exact one first."""
        return self._entries("name = ?1 COLLATE NOCASE ORDER BY name != ?1, id", name)

    def ending_in(self, last: str, most: int) -> list[Entry]:
        return self._entries("last = ? ORDER BY weight DESC LIMIT ?", last.lower(), most)

    def by_id(self, ids: Iterable[int]) -> list[Entry]:
        return self._entries("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def has_package_set(self, name: str) -> bool:
        query = """SELECT 1 FROM entries WHERE name COLLATE NOCASE BETWEEN ?1 || '.' AND ?1 || '/'
            AND source = 'nixpkgs' LIMIT 1"""
        return bool(self._column(query, name))

    def is_unlisted(self, holder: str, name: str) -> bool:
        """Whether it is an alias in nixpkgs, or something there that is no package."""
        query = "SELECT 1 FROM nodes WHERE source = 'pkgs' AND parent = ? AND name = ?"
        return bool(self._column(query, holder, name))

    def details(self, entry_id: int) -> dict[str, Any]:
        (details,) = self._column("SELECT details FROM entries WHERE id = ?", entry_id)
        return dict(json.loads(details))

    def providers(self, program: str) -> list[str]:
        return self._column("SELECT package FROM programs WHERE name = ? LIMIT 200", program)

    def packages_with(self, program: str) -> list[str]:
        """As `providers`, for a caller that does not know whether there is an index."""
        return self.providers(program) if self.about() else []

    def children(self, system: str, parent: Sequence[str]) -> dict[str, int | None]:
        """Each name, with its entry if it is an option."""
        query = "SELECT name, entry FROM nodes WHERE source = ? AND parent = ?"
        return dict(self._database.execute(query, (system, ".".join(parent))))

    def counts(self, word: str) -> dict[str, int]:
        """How many entries of each shelf have it."""
        return dict(
            self._database.execute("SELECT shelf, count FROM counts WHERE word = ?", (word,))
        )

    def matching(self, shelf: str, expression: str, most: int, *, ranked: bool) -> list[int]:
        order = f"ORDER BY bm25({shelf}, 4, 1)" if ranked else ""
        query = f"SELECT rowid FROM {shelf} WHERE {shelf} MATCH ? {order} LIMIT ?"
        return self._column(query, expression, most)

    def spelt_like(self, kind: str, word: str, most: int) -> list[str]:
        """`kind` is word, name or program."""
        lengths = range(len(word) - 2, len(word) + 3)
        keys = [key for length in lengths for key in layout.spelling_keys(kind, word, length)]
        query = "SELECT words FROM spellings WHERE key IN (SELECT value FROM json_each(?))"
        known = "\n".join(self._column(query, json.dumps(keys))).split("\n")
        return list(dict.fromkeys(spelling.nearest(word, known, 2 * most)))[:most]

    def _open(self) -> None:
        self._database.close()
        self._database = sqlite3.connect(f"{self.file.as_uri()}?immutable=1", uri=True)
        if self._column("PRAGMA user_version") == [layout.VERSION]:
            about = dict(self._database.execute("SELECT key, value FROM about"))
            self._about = About(about["origin"], about["built_at"], json.loads(about["sizes"]))

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        query = f"SELECT {_COLUMNS} FROM entries WHERE {condition}"
        return list(map(Entry._make, self._database.execute(query, values)))

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._database.execute(query, values)]
