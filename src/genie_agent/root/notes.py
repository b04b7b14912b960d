"""Banks of Markdown notes, and the full-text search behind `recall`."""

import json
import sqlite3
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from genie_agent.root.note_words import TOKENIZER, Splitter, Word, gist, spelt_out

BUNDLED = Path(__file__).parent.parent / "notes"

_Term = tuple[str, ...]

# These two bound a search's work, whatever the size of the text and of the banks.
_MAX_TERMS = 96
_MAX_MATCHES = 2000

_LARGE_BANK = 1000
_ENOUGH_KNOWN_WORDS = 6

# A pair of neighbours counts for less than a word, since its words have been counted already.
_WEIGHT_BY_LENGTH = {1: 1.0, 2: 0.6}

_SCORES = f"""
    SELECT rowid, -bm25(notes, 3, 1.5, 0.5) FROM notes(?)
    WHERE (SELECT bank FROM banks WHERE note = notes.rowid) IN (SELECT value FROM json_each(?))
    LIMIT {_MAX_MATCHES}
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
        return [note for _, note in sorted(found, key=lambda hit: -hit[0])[:limit]]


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
        """The best notes with their scores."""
        asked = {word.stem for word in words if not word.is_filler}
        known = {stem for stem in asked if stem in self._notes_with}
        # A text whose words are mostly in no note is about something else.
        on_topic = known and len(known) >= min(len(asked) / 2, _ENOUGH_KNOWN_WORDS)
        if not on_topic or self._banks.isdisjoint(banks):
            return
        scores = self._scores(self._rarest_terms(words), banks)
        for rowid in sorted(scores, key=scores.__getitem__, reverse=True)[:limit]:
            # One shared word is chance, unless the text has no other.
            if len(known & self._stems(rowid)) >= min(2, len(asked)):
                yield scores[rowid], self.notes[rowid - 1]

    def _stems(self, rowid: int) -> set[str]:
        columns = self._db.execute("SELECT * FROM notes WHERE rowid = ?", (rowid,)).fetchone()
        return set(self._splitter.stems(" ".join(columns)))

    def _scores(self, terms: list[_Term], banks: Collection[str]) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for length, weight in _WEIGHT_BY_LENGTH.items():
            # The tokenizer leaves no quote in a word, so a quoted term is never query syntax.
            if query := " OR ".join(f'"{" ".join(term)}"' for term in terms if len(term) == length):
                for rowid, score in self._db.execute(_SCORES, (query, json.dumps(list(banks)))):
                    scores[rowid] += weight * score
        return scores

    def _rarest_terms(self, words: list[Word]) -> list[_Term]:
        """Words and pairs of neighbours, rarest first, until a bound is met."""
        costs: dict[_Term, int] = {}
        for run in {*zip(words), *pairwise(words)}:
            counts = [self._notes_with.get(word.stem, 0) for word in run]
            if all(counts) and not all(word.is_filler for word in run):
                # The rarer word limits the matches; skipping through the other's is cheaper.
                costs[tuple(word.text for word in run)] = max(min(counts), max(counts) // 32)
        rarest = sorted(costs, key=lambda term: (costs[term], len(term), term))[:_MAX_TERMS]
        affordable = bisect(list(accumulate(costs[term] for term in rarest)), _MAX_MATCHES)
        return rarest[: max(affordable, 1)]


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
