"""Puts files that came over the wire in a folder, and never outside it."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from genie_agent.core.errors import Refused

if TYPE_CHECKING:  # Readers import this, and must start quickly.
    from genie_agent.config.limits import Limits
    from genie_agent.wire.files import File

# Programs that copy or archive a folder recurse, and name each file by its whole path.
DEEPEST = 100
_LONGEST = 2048


def decoded_size(base64: str) -> int:
    return len(base64) * 3 // 4 - base64[-2:].count("=")


def check_size(files: Sequence["File"], limits: "Limits") -> None:
    size = sum(decoded_size(file.base64) for file in files)
    if excess := limits.worktree_excess(len(files), size):
        raise Refused("too_large", f"the snapshot {excess}")


def check_paths(
    names: Collection[str], also: Collection[str] = (), called: str = "the snapshot"
) -> None:
    """`also` are paths that will be opened among those files."""
    files = set(map(_parts, names))
    if len(files) < len(names):
        raise Refused("invalid", f"{called} names a path twice")
    above: tuple[str, ...] | None = None
    # In this order, what lies under a path comes straight after it.
    for parts in sorted({*files, *map(_parts, also)}):
        path, fault = "/".join(parts), ""
        if len(parts) > DEEPEST:
            fault = f"is over {DEEPEST} names deep"
        elif len(path.encode(errors="replace")) > _LONGEST:
            fault = f"is over {_LONGEST:,} bytes long"
        elif not parts or {"", "..", ".git"}.intersection(parts) or "\0" in path:
            fault = "is not allowed"
        # No file may be another's folder: it could be a symlink, and be written through.
        elif above and parts[: len(above)] == above:
            fault = "lies under a file"
        if fault:
            shown = path if len(path) < 80 else f"{path[:60]}…"
            raise Refused("invalid", f"{called}'s path {shown!r} {fault}")
        above = parts if parts in files else above


def _parts(path: str) -> tuple[str, ...]:
    """An absolute path begins with an empty name."""
    parts = (part for part in path.split("/") if part not in ("", "."))
    return ("", *parts) if path.startswith("/") else tuple(parts)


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
