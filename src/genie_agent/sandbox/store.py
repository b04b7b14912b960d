"""The closure of a path in the Nix store.

It is found as Nix finds it, by scanning for references. Asking Nix would need its daemon or its
database, and a unit may be denied the one, while a container image has neither.
"""

import functools
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

STORE = Path("/nix/store")

_HASH_SIZE = 32
_REFERENCE = re.compile(rb"/nix/store/([0-9a-z]{32})-")


def closure(path: Path) -> set[Path]:
    names = {entry.name[:_HASH_SIZE]: entry.name for entry in os.scandir(STORE)}
    found: set[Path] = set()
    waiting = {STORE / path.relative_to(STORE).parts[0]}
    while waiting:
        found |= waiting
        hashes = {digest for each in waiting for digest in _references(each)}
        waiting = {STORE / names[digest] for digest in hashes if digest in names} - found
    return found


@functools.cache
def _references(store_path: Path) -> frozenset[str]:
    return frozenset(digest.decode() for digest in _scan(str(store_path)))


def _scan(path: str) -> Iterator[bytes]:
    if os.path.islink(path):
        yield from _REFERENCE.findall(os.fsencode(os.readlink(path)))
    elif os.path.isdir(path):
        for entry in os.scandir(path):
            yield from _scan(entry.path)
    elif os.path.getsize(path):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            yield from _REFERENCE.findall(content)
