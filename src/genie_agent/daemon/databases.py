"""Tells a damaged SQLite file from one that is sound, or only cannot be read just now."""

import contextlib
import sqlite3
from pathlib import Path


def is_damage(error: sqlite3.Error) -> bool:
    name: str = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def damage_in(file: Path) -> str | None:
    """Reads every page, and says what is wrong in words that quote none of them."""
    try:
        with contextlib.closing(connect_existing(file)) as db:
            (found,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        return str(error) if is_damage(error) else None
    return None if found == "ok" else "it fails SQLite's integrity check"


def connect_existing(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True)
