"""The full-text search behind `recall`."""

import json
import sqlite3
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from pathlib import Path

from genie_agent.core.note_match import quotes_error
from genie_agent.root.knowledge.note_files import Entry, Note, read_bank
from genie_agent.root.knowledge.note_words import (
    TOKENIZER,
    Splitter,
    Word,
    gist,
    is_technical,
    spelt_out,
)

_Term = tuple[Word, ...]

# These two bound a search's work, whatever the size of the text and of the banks.
_MAX_TERMS = 96
_MAX_MATCHES = 2000

# A note that quotes the very error moves up, past as many as this.
_QUOTED, _RIVALS = 1.4, 5

_LARGE_BANK = 1000
_ENOUGH_KNOWN_WORDS = 6
_ENOUGH_SHARED_WORDS = 3

# By a term's length and whether it has a telling word. A pair of neighbours counts for less than
# a word, since its words have been counted already.
_WEIGHTS = {(1, True): 1.0, (1, False): 0.5, (2, True): 0.6, (2, False): 0.4}

_SCORES = "SELECT rowid, -bm25(notes, 2, 1, 1.5, 0.4) FROM notes(:terms) {} LIMIT :limit"
_IN_BANKS = """
    WHERE (SELECT bank FROM banks WHERE note = notes.rowid) IN (SELECT value FROM json_each(:banks))
"""


@dataclass(frozen=True)
class _Hit:
    note: Note
    score: float
    stems: list[str]


class NoteIndex:
    """An in-memory index. It never changes, so one thread can build it and another search it."""

    def __init__(self, banks: Mapping[str, Path]) -> None:
        self._splitter = Splitter()
        self._small: list[Entry] = []
        self._large: dict[str, _Table] = {}
        self.sizes: Counter[str] = Counter()
        # Banks and single notes that were left out, each with the cause.
        self.unreadable: dict[str, str] = {}
        for bank, place in banks.items():
            self._take(bank, read_bank(bank, place, self.unreadable))
        self._share_a_table()

    def __len__(self) -> int:
        return self.sizes.total()

    def rebuilt(self, banks: Mapping[str, Path], changed: Collection[str]) -> "NoteIndex":
        """An index of `banks`, which takes over the large tables that have not changed."""
        index = NoteIndex({})
        for bank, place in banks.items():
            if bank in self._large and bank not in changed:
                index._large[bank], index.sizes[bank] = self._large[bank], self.sizes[bank]
                continue
            try:
                index._take(bank, read_bank(bank, place, index.unreadable))
            except (OSError, ValueError) as error:
                index.unreadable[bank] = str(error)
        index._share_a_table()
        return index

    def search(self, text: str, banks: Collection[str], limit: int = 3) -> list[Note]:
        """The notes of `banks` that bear on `text`, best first."""
        extract = gist(text)
        words = self._splitter.words(extract)
        tables = (self._shared, *self._large.values())
        hits = [hit for table in tables for hit in table.search(words, banks, limit + _RIVALS)]
        hits.sort(key=lambda hit: -hit.score)
        if not is_technical(extract) and not any(
            _is_close(words, hit.stems) for hit in hits[:limit]
        ):
            return []
        hits.sort(
            key=lambda hit: -hit.score * (_QUOTED if quotes_error(hit.note.text, text) else 1)
        )
        return [hit.note for hit in hits[:limit]]

    def _take(self, bank: str, entries: list[Entry]) -> None:
        self.sizes[bank] = len(entries)
        # BM25 needs many notes to tell rare words from common ones, so small banks share a table.
        # A large bank gets its own, or it would make every word of the others look common.
        if len(entries) < _LARGE_BANK:
            self._small += entries
        else:
            self._large[bank] = _Table(entries, self._splitter)

    def _share_a_table(self) -> None:
        self._shared, self._small = _Table(self._small, self._splitter), []


def _is_close(words: list[Word], note: list[str]) -> bool:
    """Whether a text shares more with a note than everyday words do by chance."""
    telling = {word.stem for word in words if word.is_telling}
    shared = telling.intersection(note)
    phrases = {(a.stem, b.stem) for a, b in pairwise(words) if a.is_telling and b.is_telling}
    enough = min(len(telling), _ENOUGH_SHARED_WORDS)
    return len(shared) >= enough or not phrases.isdisjoint(pairwise(note))


class _Table:
    """One FTS5 table. Its columns weigh a note's title, symptom and keywords above the rest."""

    def __init__(self, entries: list[Entry], splitter: Splitter) -> None:
        self.notes = [note for note, _ in entries]
        self._banks = {note.bank for note in self.notes}
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        # No cycle through self, so a table that is replaced is freed at once.
        self._stems = lru_cache(_LARGE_BANK)(partial(_read_stems, self._db, splitter))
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
                body = rest.partition("\nSee: [")[0].partition("\nLearned from ")[0]
                columns = [*map(spelt_out, (note.title, symptom, keywords, body))]
                self._db.execute("INSERT INTO notes VALUES (?, ?, ?, ?)", columns)
                self._db.execute("INSERT INTO banks(bank) VALUES (?)", (note.bank,))
            self._db.execute("INSERT INTO notes(notes) VALUES ('optimize')")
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

    def _scores(self, terms: list[_Term], banks: Collection[str]) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        phrases: dict[float, list[str]] = defaultdict(list)
        for term in terms:
            weight = _WEIGHTS[len(term), any(word.is_telling for word in term)]
            # The tokenizer leaves no quote in a word, so a quoted term is never query syntax.
            phrases[weight].append(f'"{" ".join(word.text for word in term)}"')
        query = _SCORES.format("" if self._banks.issubset(banks) else _IN_BANKS)
        bounds = {"banks": json.dumps(list(banks)), "limit": _MAX_MATCHES}
        for weight, group in phrases.items():
            for rowid, score in self._db.execute(query, bounds | {"terms": " OR ".join(group)}):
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


def _read_stems(db: sqlite3.Connection, splitter: Splitter, rowid: int) -> list[str]:
    columns = db.execute("SELECT * FROM notes WHERE rowid = ?", (rowid,)).fetchone()
    return splitter.stems(" ".join(columns))
