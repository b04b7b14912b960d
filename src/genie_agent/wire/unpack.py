"""Puts files that came over the wire in a folder, and never outside it."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from genie_agent.config.schema import Limits
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import File


def check_size(files: Sequence[File], limits: Limits) -> None:
    size = sum(len(file.base64.rstrip("=")) * 3 // 4 for file in files)
    if excess := limits.worktree_excess(len(files), size):
        raise Refused("too_large", f"the snapshot {excess}")


def check_paths(names: Collection[str], also: Collection[PurePosixPath] = ()) -> None:
    """`also` are paths that will be opened among those files."""
    paths = set(map(PurePosixPath, names))
    if len(paths) < len(names):
        raise Refused("invalid", "the snapshot names a path twice")
    for path in {*paths, *also}:
        # No file may be another's folder: it could be a symlink, and be written through.
        if path.is_absolute() or {"..", ".git"} & set(path.parts) or paths & set(path.parents):
            raise Refused("invalid", f"the snapshot's path {str(path)!r} is not allowed")


def write_file(path: Path, type: str, data: bytes) -> None:
    """Safe only in a new folder, for paths that passed `check_paths` together."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if type == "symlink":
        os.symlink(data, bytes(path))
    else:
        path.write_bytes(data)
        path.chmod(0o700 if type == "executable" else 0o600)
