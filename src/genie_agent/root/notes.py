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

_BEST_FIRST = f"""
    SELECT id, title || ' ' || symptom FROM notes JOIN (
        SELECT * FROM (
            SELECT rowid AS id, bm25(notes, 4, 3, 1) AS score FROM notes(:query)
            WHERE EXISTS (SELECT 1 FROM spans WHERE notes.rowid BETWEEN first AND last
                          AND bank IN (SELECT value FROM json_each(:banks)))
            LIMIT {_MAX_MATCHES}
        ) ORDER BY score, id LIMIT :limit
    ) ON notes.rowid = id ORDER BY score, id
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
        self._notes: list[Note] = []
        self._splitter = Splitter()
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(f"""
            CREATE VIRTUAL TABLE notes USING fts5(title, symptom, rest, tokenize='{TOKENIZER}');
            CREATE VIRTUAL TABLE vocabulary USING fts5vocab(notes, row);
            CREATE TABLE spans(bank, first, last);
        """)
        files = {bank: _markdown_files(folder) for bank, folder in banks.items()}
        # Small banks come first, so that a huge one cannot use up their share of _MAX_MATCHES.
        for bank in sorted(files, key=lambda bank: len(files[bank])):
            first = len(self) + 1
            for path in files[bank]:
                self._add(path, f"{bank}/{path.relative_to(banks[bank]).as_posix()}", bank)
            self._db.execute("INSERT INTO spans VALUES (?, ?, ?)", (bank, first, len(self)))
        self._db.commit()
        self._notes_with: dict[str, int] = dict(
            self._db.execute("SELECT term, doc FROM vocabulary")
        )

    def __len__(self) -> int:
        return len(self._notes)

    def search(self, text: str, banks: Collection[str], limit: int = 3) -> list[Note]:
        """The notes of `banks` that bear on `text`, best first."""
        words = self._splitter.words(gist(text))
        query = " OR ".join(self._rarest_terms(words))
        if not query:
            return []
        arguments = {"query": query, "banks": json.dumps(list(banks)), "limit": max(limit, 0)}
        asked = {word.stem for word in words if not word.is_filler}
        return [
            self._notes[rowid - 1]
            for rowid, subject in self._db.execute(_BEST_FIRST, arguments).fetchall()
            if len(asked.intersection(self._splitter.stems(subject))) >= min(2, len(asked))
        ]

    def _add(self, path: Path, source: str, bank: str) -> None:
        title, text, keywords = _parse(path)
        self._notes.append(Note(title, text, source, bank))
        symptom, _, rest = text.partition("\n\n")
        columns = (title, f"{symptom}\n{keywords}", rest.partition("\nSee: [")[0])
        self._db.execute("INSERT INTO notes VALUES (?, ?, ?)", [*map(spelt_out, columns)])

    def _rarest_terms(self, words: list[Word]) -> Iterator[str]:
        """Words and pairs of neighbours as FTS5 strings, rarest first, until a bound is met."""
        most_matches = {
            " ".join(word.text for word in term): count
            for term in [*zip(words), *pairwise(words)]
            if not all(word.is_filler for word in term)
            and (count := min(self._notes_with.get(word.stem, 0) for word in term))
        }
        matches = 0
        for term in sorted(most_matches, key=most_matches.__getitem__)[:_MAX_TERMS]:
            if matches and matches + most_matches[term] > _MAX_MATCHES:
                return
            matches += most_matches[term]
            # The tokenizer leaves no quote in a word, so this is never query syntax.
            yield f'"{term}"'


def _markdown_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise NotADirectoryError(f"the folder of notes {folder} does not exist or is no folder")
    return sorted(path for path in folder.rglob("*.[mM][dD]") if path.is_file())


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
