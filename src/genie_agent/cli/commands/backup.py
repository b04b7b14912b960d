"""A consistent copy of the state folder, taken while the daemons run."""

import contextlib
import os
import sqlite3
import tarfile
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from genie_agent.cli.errors import CommandFailed, UsageError
from genie_agent.config.load import load

_LEDGER = "ledger.sqlite"
_CACHES = {"inputs", "mirrors", "run"}
# These hold users' files, which may look like anything.
_PLAIN = {"worktrees", "archive"}
_TRANSIENT = ("-wal", "-shm", "-journal", ".lock")


def run(arguments: Namespace) -> int:
    state, target = load(arguments.config).state_dir, Path(arguments.file).absolute()
    if os.path.lexists(target) or target.resolve().is_relative_to(state.resolve()):
        raise UsageError(f"{target} exists already, or lies in state_dir. Name a new file.")
    try:
        if not (state / _LEDGER).exists():
            raise CommandFailed(f"there is nothing to back up in {state}.")
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            made = Path(scratch, "backup")
            made.touch(0o600)  # It holds people's text, and Matrix keys.
            with tarfile.open(made, "w:gz", compresslevel=3) as archive:
                _Copier(state, archive, Path(scratch, "database")).copy_all()
            made.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise CommandFailed(f"cannot back up: {error}.") from None
    print(f"Wrote {target}. To restore it, unpack it in an empty state_dir.")
    return 0


class _Copier:
    def __init__(self, state: Path, archive: tarfile.TarFile, scratch: Path) -> None:
        self._state = state
        self._archive = archive
        self._scratch = scratch
        self._copied: set[tuple[Path, int]] = set()

    def copy_all(self) -> None:
        names = set(os.listdir(self._state)) - _CACHES - _PLAIN - {_LEDGER}
        # Matrix's cursor must be no later than the ledger: a repeat is harmless, and a gap is not.
        first = names & {"matrix"}
        # Files come and go, so they are taken both before and after the ledger that names them.
        for name in [*first, *_PLAIN, _LEDGER, *_PLAIN, *sorted(names - first)]:
            for path in _walk(self._state / name):
                with contextlib.suppress(FileNotFoundError):
                    self._copy(path, is_plain=name in _PLAIN)

    def _copy(self, path: Path, *, is_plain: bool) -> None:
        version = (path, path.lstat().st_mtime_ns)
        if version in self._copied or (not is_plain and path.name.endswith(_TRANSIENT)):
            return
        self._copied.add(version)
        self._archive.inodes.clear()  # type: ignore[attr-defined]  # Root reuses freed inodes.
        entry = self._archive.gettarinfo(path, str(path.relative_to(self._state)))
        if entry is None or not entry.isfile():
            if entry:  # There is none for a socket.
                self._archive.addfile(entry)
            return
        with (path if is_plain else self._settled(path)).open("rb") as file:
            entry.size = os.fstat(file.fileno()).st_size
            self._archive.addfile(entry, file)

    def _settled(self, path: Path) -> Path:
        """The file itself, or for a database a copy as of one moment."""
        with path.open("rb") as file:
            if file.read(16) != b"SQLite format 3\0":
                return path
        self._scratch.unlink(missing_ok=True)
        with (
            contextlib.closing(sqlite3.connect(path, timeout=30)) as source,
            contextlib.closing(sqlite3.connect(self._scratch)) as copy,
        ):
            source.backup(copy)
        return self._scratch


def _walk(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir() and not path.is_symlink():
        with contextlib.suppress(FileNotFoundError):
            for child in sorted(path.iterdir()):
                yield from _walk(child)
