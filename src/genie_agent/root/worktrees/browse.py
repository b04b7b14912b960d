"""Reads inside one worktree, and never outside it."""

import os
from collections.abc import Iterator
from pathlib import Path

from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import encodable
from genie_agent.readers import files

# Of a file that root takes into its own memory.
TEXT_SIZE = 1024 * 1024


class BadPath(Exception):
    """The message is worded for the model."""


def confine(top: Path, path: str, called: str = "the worktree") -> Path:
    """Where `path` leads, whether or not anything is there. Raises BadPath if that is outside."""
    if "\0" in path or len(path) > 1024 or encodable(path) != path:
        raise BadPath("That is not a valid path.")
    real = Path(os.path.realpath(top / path))
    # realpath gives up at a symlink loop, and leaves the rest of the path unresolved.
    if not real.is_relative_to(top.resolve()) or os.path.realpath(real) != str(real):
        raise BadPath(f"That path is outside {called}. Give one relative to its top.")
    return real


class Browser:
    """Checking a path and then using it is safe, since a worktree's folder never changes."""

    def __init__(self, top: Path, redactor: Redactor) -> None:
        self.top = top.resolve()
        self._redactor = redactor

    def existing(self, path: str) -> Path:
        real = confine(self.top, path)
        if not os.path.exists(real):
            raise BadPath(f"{path} does not exist in the worktree.")
        return real

    def text(self, path: str) -> str:
        """The whole file, redacted before any cut could split a secret."""
        real = self.existing(path)
        if not real.is_file():
            raise BadPath(f"{path} is a folder. Use ls.")
        if real.stat().st_size > TEXT_SIZE:
            raise BadPath(f"{path} is over {TEXT_SIZE:,} bytes, too large to take whole.")
        try:
            data = files.redacted(str(real.parent), real.name, self._redactor)
        except Refused as refusal:
            raise BadPath(str(refusal)) from None
        return data.decode(errors="replace")

    def files(self, path: str = ".") -> Iterator[str]:
        """Those at or under `path`. Symlinks are not followed."""
        return files.names(str(self.top), str(self.existing(path))[len(str(self.top)) + 1 :])
