"""The little of /proc that a jail has. All of it would show the host's mounts and kernel."""

import functools
import os
import secrets
from pathlib import Path

from genie_agent.sandbox.system import PYTHON

# Nix changes files through these. One link to their folder would lead on to its parent.
_DESCRIPTORS = [f"self/fd/{number}" for number in range(3, 128)]


def mounts(nix: Path | None) -> list[str]:
    """Bubblewrap's arguments, for a jail that runs this Nix, or none."""
    if nix is None:
        return _link("/proc/self/exe", PYTHON) if _python_is_relocatable() else []
    # Nix's garbage collector finds its stack in the real `maps`. A fetcher can follow the link, but
    # cannot list the folder that holds the rest, and its name is new in each jail.
    real = f"/unlisted/{secrets.token_hex(16)}"
    return [
        *("--perms", "0111", "--dir", os.path.dirname(real), "--proc", real),
        *_link("/proc/self/maps", f"{real}/self/maps"),
        *(word for fd in _DESCRIPTORS for word in _link(f"/proc/{fd}", f"{real}/{fd}")),
        *_link("/proc/stat", os.devnull),
        *_own_path(nix),
    ]


def _own_path(nix: Path) -> list[str]:
    """Nix starts its build hook by this link, and a relocatable Python finds its folder by it."""
    if not _python_is_relocatable() or nix.parent == PYTHON.parent:
        return _link("/proc/self/exe", nix)
    alias = PYTHON.with_name("nix")
    return [*_link(alias, nix), *_link("/proc/self/exe", alias)]


@functools.cache
def _python_is_relocatable() -> bool:
    return b"$ORIGIN" in PYTHON.read_bytes()


def _link(path: Path | str, target: Path | str) -> list[str]:
    return ["--symlink", str(target), str(path)]
