"""Puts files that came over the wire in a folder, and never outside it."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from genie_agent.config.limits import Limits
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import File

# Copying and removing a folder recurse, and Python's stack is short.
_DEEPEST = 100


def check_size(files: Sequence[File], limits: Limits) -> None:
    size = sum(len(file.base64.rstrip("=")) * 3 // 4 for file in files)
    if excess := limits.worktree_excess(len(files), size):
        raise Refused("too_large", f"the snapshot {excess}")


def check_paths(names: Collection[str], also: Collection[PurePosixPath] = ()) -> None:
    """`also` are paths that will be opened among those files."""
    files = {PurePosixPath(name).parts for name in names}
    if len(files) < len(names):
        raise Refused("invalid", "the snapshot names a path twice")
    above: tuple[str, ...] | None = None
    # In this order, what lies under a path comes straight after it.
    for parts in sorted({*files, *(path.parts for path in also)}):
        path = str(PurePosixPath(*parts))
        if len(parts) > _DEEPEST:
            raise Refused("invalid", f"the snapshot's path {path!r} is over {_DEEPEST} names deep")
        outside = not parts or path.startswith("/") or {"..", ".git"} & set(parts)
        # No file may be another's folder: it could be a symlink, and be written through.
        if outside or "\0" in path or (above and parts[: len(above)] == above):
            raise Refused("invalid", f"the snapshot's path {path!r} is not allowed")
        above = parts if parts in files else above


def write_file(path: str | Path, type: str, data: bytes) -> None:
    """Safe only in a new folder, for paths that passed `check_paths` together."""
    if not os.path.isdir(folder := os.path.dirname(path)):
        os.makedirs(folder)
    if type == "symlink":
        os.symlink(data, os.fsencode(path))
    else:
        mode = 0o700 if type == "executable" else 0o600
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
