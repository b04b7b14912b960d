"""Reads inside one worktree, and never outside it."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path

from genie_agent.core.redactor import Redactor


class BadPath(Exception):
    """The message is worded for the model."""


def confine(top: Path, path: str) -> Path:
    """Where `path` leads, whether or not anything is there. Raises BadPath if that is outside."""
    if "\0" in path or len(path) > 1024:
        raise BadPath("That is not a valid path.")
    real = Path(os.path.realpath(top / path))
    # realpath gives up at a symlink loop, and leaves the rest of the path unresolved.
    if not real.is_relative_to(top.resolve()) or os.path.realpath(real) != str(real):
        raise BadPath("That path is outside the worktree. Give one relative to its top.")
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
        data = real.read_bytes()
        if b"\0" in data:
            raise BadPath(f"{path} is a binary file of {len(data):,} bytes.")
        return self._redactor.redact_file(data).decode("utf-8-sig", errors="replace")

    def files(self, path: str = ".", glob: str = "*") -> Iterator[str]:
        """Files at or under `path` whose path or name matches. Symlinks are not followed."""
        start = self.existing(path)
        walk = os.walk(start) if start.is_dir() else [(str(start.parent), [], [start.name])]
        # `*` already crosses folders, so this makes `**/` match no folder too.
        glob = glob.removeprefix("./").replace("**/", "*")
        for folder, subfolders, names in walk:
            subfolders.sort()
            prefix = f"{folder}/"[len(str(self.top)) + 1 :]
            for name in sorted(names):
                if fnmatch.fnmatchcase(name, glob) or fnmatch.fnmatchcase(prefix + name, glob):
                    yield prefix + name


def lines_of(text: str) -> list[str]:
    """Lines as Nix counts them; `splitlines` also breaks at form feeds and the like."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
