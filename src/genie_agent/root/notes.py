"""Banks of Markdown notes, and the full-text search behind `recall`."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from genie_agent.root.note_words import TOKENIZER, Splitter, Word, gist, spelt_out

BUNDLED = Path(__file__).parent.parent / "notes"

# These two bound a search's work, whatever the size of the text and of the banks.
_MAX_TERMS = 64
_MAX_MATCHES = 2000

_LARGE_BANK = 1000
_ENOUGH_KNOWN_WORDS = 6

_BEST_FIRST = f"""
    SELECT * FROM (
        SELECT bm25(notes, 4, 3, 1) AS score, rowid AS id FROM notes(:query)
        WHERE (SELECT bank FROM banks WHERE note = notes.rowid)
            IN (SELECT value FROM json_each(:banks))
        LIMIT {_MAX_MATCHES}
    )
    ORDER BY score, id LIMIT :limit
"""


@dataclass(frozen=True)
class Note:
    title: str
    text: str
    source: str
    bank: str


class NoteIndex:
    """An in-memory index of the `*.md` files below each bank's folder."""

    def __init__(self, banks: Mapping[str, Path]) -> None:
        self._splitter = Splitter()
        entries = [_read_bank(bank, folder) for bank, folder in banks.items()]
        # BM25 needs many notes to tell rare words from common ones, so small banks share a table.
        # A large bank gets its own, or it would make every word of the others look common.
        shared = [entry for bank in entries if len(bank) < _LARGE_BANK for entry in bank]
        large = [bank for bank in entries if len(bank) >= _LARGE_BANK]
        self._tables = [_Table(group, self._splitter) for group in (shared, *large)]

    def __len__(self) -> int:
        return sum(len(table.notes) for table in self._tables)

    def search(self, text: str, banks: Collection[str], limit: int = 3) -> list[Note]:
        """The notes of `banks` that bear on `text`, best first."""
        words = self._splitter.words(gist(text))
        found = [hit for table in self._tables for hit in table.search(words, banks, limit)]
        return [note for _, note in sorted(found, key=lambda hit: hit[0])[:limit]]


class _Table:
    """One FTS5 table. Its columns weigh a note's title and first paragraph above the rest."""

    def __init__(self, entries: list[tuple[Note, str]], splitter: Splitter) -> None:
        self.notes = [note for note, _ in entries]
        self._banks = {note.bank for note in self.notes}
        self._splitter = splitter
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(f"""
            CREATE VIRTUAL TABLE notes USING fts5(title, symptom, rest, tokenize='{TOKENIZER}');
            CREATE VIRTUAL TABLE vocabulary USING fts5vocab(notes, row);
            CREATE TABLE banks(note INTEGER PRIMARY KEY, bank TEXT);
        """)
        with self._db:
            for note, keywords in entries:
                symptom, _, rest = note.text.partition("\n\n")
                columns = (note.title, f"{symptom}\n{keywords}", rest.partition("\nSee: [")[0])
                self._db.execute("INSERT INTO notes VALUES (?, ?, ?)", [*map(spelt_out, columns)])
                self._db.execute("INSERT INTO banks(bank) VALUES (?)", (note.bank,))
        self._notes_with: dict[str, int] = dict(
            self._db.execute("SELECT term, doc FROM vocabulary")
        )

    def search(
        self, words: list[Word], banks: Collection[str], limit: int
    ) -> Iterator[tuple[float, Note]]:
        """Notes with their scores, of which the lowest is the best."""
        asked = {word.stem for word in words if not word.is_filler}
        known = {stem for stem in asked if stem in self._notes_with}
        # A text whose words are mostly in no note is about something else.
        on_topic = known and len(known) >= min(len(asked) / 2, _ENOUGH_KNOWN_WORDS)
        if not on_topic or self._banks.isdisjoint(banks):
            return
        query = " OR ".join(self._rarest_terms(words))
        arguments = {"query": query, "banks": json.dumps(list(banks)), "limit": limit}
        for score, rowid in self._db.execute(_BEST_FIRST, arguments).fetchall():
            # One shared word is chance, unless the text has no other.
            if len(known & self._stems(rowid)) >= min(2, len(asked)):
                yield score, self.notes[rowid - 1]

    def _stems(self, rowid: int) -> set[str]:
        columns = self._db.execute("SELECT * FROM notes WHERE rowid = ?", (rowid,)).fetchone()
        return set(self._splitter.stems(" ".join(columns)))

    def _rarest_terms(self, words: list[Word]) -> Iterator[str]:
        """Words and pairs of neighbours as FTS5 strings, rarest first, until a bound is met."""
        costs: dict[str, int] = {}
        for term in {*zip(words), *pairwise(words)}:
            counts = [self._notes_with.get(word.stem, 0) for word in term]
            if all(counts) and not all(word.is_filler for word in term):
                # The rarer word limits the matches; skipping through the other's is cheaper.
                costs[" ".join(word.text for word in term)] = max(min(counts), max(counts) // 32)
        spent = 0
        for text in sorted(costs, key=lambda text: (costs[text], text))[:_MAX_TERMS]:
            if spent and spent + costs[text] > _MAX_MATCHES:
                return
            spent += costs[text]
            # The tokenizer leaves no quote in a word, so this is never query syntax.
            yield f'"{text}"'


def _read_bank(bank: str, folder: Path) -> list[tuple[Note, str]]:
    """Each note with its keywords."""
    if not folder.is_dir():
        raise NotADirectoryError(f"the notes of bank {bank!r} need a folder, but {folder} is none")
    entries = []
    for path in sorted(filter(Path.is_file, folder.rglob("*.[mM][dD]"))):
        title, text, keywords = _parse(path)
        source = f"{bank}/{path.relative_to(folder).as_posix()}"
        entries.append((Note(title, text, source, bank), keywords))
    return entries


def _parse(path: Path) -> tuple[str, str, str]:
    """A note's title, text and keywords. Without a heading, the file's name is the title."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    title = path.stem.replace("-", " ").replace("_", " ")
    if text.startswith("#"):
        heading, _, text = text.partition("\n")
        title = heading.lstrip("#").strip() or title
    before, _, comment = text.partition("<!-- keywords:")
    keywords, _, after = comment.partition("-->")
    return title, (before + after).strip(), keywords
