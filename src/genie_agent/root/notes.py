"""Banks of Markdown notes, and the full-text search behind `recall`."""

import json
import sqlite3
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

from genie_agent.root.note_words import TOKENIZER, Splitter, Word, gist, is_technical, spelt_out

BUNDLED = Path(__file__).parent.parent / "notes"

_Term = tuple[Word, ...]

# These two bound a search's work, whatever the size of the text and of the banks.
_MAX_TERMS = 96
_MAX_MATCHES = 2000

_LARGE_BANK = 1000
_ENOUGH_KNOWN_WORDS = 6
_ENOUGH_SHARED_WORDS = 3

# By a term's length and whether it has a telling word. A pair of neighbours counts for less than
# a word, since its words have been counted already.
_WEIGHTS = {(1, True): 1.0, (1, False): 0.5, (2, True): 0.6, (2, False): 0.4}

_SCORES = f"""
    SELECT rowid, -bm25(notes, 2, 1, 1.5, 0.4) FROM notes(?)
    WHERE (SELECT bank FROM banks WHERE note = notes.rowid) IN (SELECT value FROM json_each(?))
    LIMIT {_MAX_MATCHES}
"""


@dataclass(frozen=True)
class Note:
    title: str
    text: str
    source: str
    bank: str


@dataclass(frozen=True)
class _Hit:
    note: Note
    score: float
    stems: list[str]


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
        extract = gist(text)
        words = self._splitter.words(extract)
        hits = [hit for table in self._tables for hit in table.search(words, banks, limit)]
        if not is_technical(extract) and not any(_is_close(words, hit.stems) for hit in hits):
            return []
        return [hit.note for hit in sorted(hits, key=lambda hit: -hit.score)[:limit]]


def _is_close(words: list[Word], note: list[str]) -> bool:
    """Whether a text shares more with a note than everyday words do by chance."""
    telling = {word.stem for word in words if word.is_telling}
    shared = telling.intersection(note)
    phrases = {(a.stem, b.stem) for a, b in pairwise(words) if a.is_telling and b.is_telling}
    enough = min(len(telling), _ENOUGH_SHARED_WORDS)
    return len(shared) >= enough or not phrases.isdisjoint(pairwise(note))


class _Table:
    """One FTS5 table. Its columns weigh a note's title, symptom and keywords above the rest."""

    def __init__(self, entries: list[tuple[Note, str]], splitter: Splitter) -> None:
        self.notes = [note for note, _ in entries]
        self._banks = {note.bank for note in self.notes}
        self._splitter = splitter
        self._stems = lru_cache(_LARGE_BANK)(self._read_stems)
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(f"""
            CREATE VIRTUAL TABLE notes USING fts5(
                title, symptom, keywords, rest, tokenize='{TOKENIZER}'
            );
            CREATE VIRTUAL TABLE vocabulary USING fts5vocab(notes, row);
            CREATE TABLE banks(note INTEGER PRIMARY KEY, bank TEXT);
        """)
        with self._db:
            for note, keywords in entries:
                symptom, _, rest = note.text.partition("\n\n")
                body = rest.partition("\nSee: [")[0]
                columns = [*map(spelt_out, (note.title, symptom, keywords, body))]
                self._db.execute("INSERT INTO notes VALUES (?, ?, ?, ?)", columns)
                self._db.execute("INSERT INTO banks(bank) VALUES (?)", (note.bank,))
        self._notes_with: dict[str, int] = dict(
            self._db.execute("SELECT term, doc FROM vocabulary")
        )

    def search(self, words: list[Word], banks: Collection[str], limit: int) -> list[_Hit]:
        asked = {word.stem for word in words if not word.is_filler}
        known = {stem for stem in asked if stem in self._notes_with}
        # A text whose words are mostly in no note is about something else.
        on_topic = known and len(known) >= min(len(asked) / 2, _ENOUGH_KNOWN_WORDS)
        if not on_topic or self._banks.isdisjoint(banks):
            return []
        scores = self._scores(self._rarest_terms(words), banks)
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
        hits = [_Hit(self.notes[rowid - 1], scores[rowid], self._stems(rowid)) for rowid in best]
        # One shared word is chance, unless the text has no other.
        return [hit for hit in hits if len(known.intersection(hit.stems)) >= min(2, len(asked))]

    def _read_stems(self, rowid: int) -> list[str]:
        columns = self._db.execute("SELECT * FROM notes WHERE rowid = ?", (rowid,)).fetchone()
        return self._splitter.stems(" ".join(columns))

    def _scores(self, terms: list[_Term], banks: Collection[str]) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        phrases: dict[float, list[str]] = defaultdict(list)
        for term in terms:
            weight = _WEIGHTS[len(term), any(word.is_telling for word in term)]
            # The tokenizer leaves no quote in a word, so a quoted term is never query syntax.
            phrases[weight].append(f'"{" ".join(word.text for word in term)}"')
        for weight, group in phrases.items():
            arguments = (" OR ".join(group), json.dumps(list(banks)))
            for rowid, score in self._db.execute(_SCORES, arguments):
                scores[rowid] += weight * score
        return scores

    def _rarest_terms(self, words: list[Word]) -> list[_Term]:
        """Words and pairs of neighbours, rarest first, until a bound is met."""
        costs: dict[_Term, int] = {}
        for run in {*zip(words), *pairwise(words)}:
            counts = [self._notes_with.get(word.stem, 0) for word in run]
            if all(counts) and not all(word.is_filler for word in run):
                # The rarer word limits the matches; skipping through the other's is cheaper.
                costs[run] = max(min(counts), max(counts) // 32)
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
