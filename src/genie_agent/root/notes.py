"""Banks of Markdown notes, and the full-text search behind `recall`."""

import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import re2

BUNDLED = Path(__file__).parent.parent / "notes"


@dataclass(frozen=True)
class Note:
    title: str
    text: str
    source: str
    bank: str


class NoteIndex:
    def __init__(self, banks: Mapping[str, Path]) -> None:
        self._notes: list[Note] = []
        for bank, folder in banks.items():
            for path in sorted(folder.rglob("*.md")):
                title, _, text = path.read_text(encoding="utf-8-sig").partition("\n")
                source = f"{bank}/{path.relative_to(folder)}"
                self._notes.append(Note(title.lstrip("# "), text.strip(), source, bank))
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE notes USING fts5(title, text, tokenize=porter)")
        self._db.executemany(
            "INSERT INTO notes VALUES (?, ?)", [(note.title, note.text) for note in self._notes]
        )

    def __len__(self) -> int:
        return len(self._notes)

    def search(self, text: str, banks: Collection[str], limit: int = 3) -> list[Note]:
        """The notes of `banks` that match `text`, best first."""
        query = " OR ".join(f'"{word}"' for word in re2.findall(r"\w{4,}", text[-1000:]))
        if not query:
            return []
        rows = self._db.execute("SELECT rowid FROM notes(?) ORDER BY bm25(notes, 3, 1)", (query,))
        found = (self._notes[rowid - 1] for (rowid,) in rows)
        return [note for note in found if note.bank in banks][:limit]
