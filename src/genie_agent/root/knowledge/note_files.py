"""Reads a bank of notes: a folder of Markdown files, or a `.jsonl` file of sections."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import re2

from genie_agent.core.documents import is_document
from genie_agent.core.markdown import markdown_text
from genie_agent.core.text import encodable

BUNDLED = Path(__file__).parents[2] / "notes"

_KEYWORDS = re2.compile(r"(?is)<!--\s*keywords:(.*?)(?:-->|\z)")


@dataclass(frozen=True, slots=True)
class Note:
    title: str
    text: str
    source: str
    bank: str


# A note with its keywords.
Entry = tuple[Note, str]


def read_bank(bank: str, place: Path, unreadable: dict[str, str]) -> list[Entry]:
    """A note that cannot be read goes into `unreadable`, so that it does not cost the others."""
    if place.suffix == ".jsonl" and not place.is_dir():
        return _read_sections(bank, place)
    if not place.is_dir():
        raise NotADirectoryError(f"the notes of bank {bank!r} need a folder, but {place} is none")
    return _read_bundled(bank) if place == BUNDLED else _read_folder(bank, place, unreadable)


@functools.cache
def _read_bundled(bank: str) -> list[Entry]:
    """The index is built anew at each change to any bank, but these files never change."""
    return _read_folder(bank, BUNDLED, {})


def _read_folder(bank: str, place: Path, unreadable: dict[str, str]) -> list[Entry]:
    entries = []
    for path in sorted(place.rglob("*.[mM]*")):
        name = encodable(path.relative_to(place).as_posix())
        try:
            if is_document(name) and path.is_file():
                entries.append(_parse(bank, name, markdown_text(path.read_bytes())))
        except OSError as error:
            unreadable[f"{bank}/{name}"] = str(error.strerror)
        except UnicodeDecodeError:
            unreadable[f"{bank}/{name}"] = "It is not UTF-8. Save it as UTF-8."
    return entries


def _read_sections(bank: str, file: Path) -> list[Entry]:
    with file.open(encoding="utf-8") as lines:
        sections = map(json.loads, lines)
        return [(Note(title, text, f"{bank}/{at}", bank), "") for at, title, text in sections]


def _parse(bank: str, name: str, text: str) -> Entry:
    """Without a heading, the file's name is the title."""
    title, keywords = Path(name).stem.replace("-", " ").replace("_", " "), ""
    if (text := text.strip()).startswith("#"):
        heading, _, text = text.partition("\n")
        title = heading.lstrip("#").strip() or title
    if comment := _KEYWORDS.search(text):
        text, keywords = text[: comment.start()].rstrip() + text[comment.end() :], comment[1]
    return Note(title, text.strip(), f"{bank}/{name}", bank), keywords
