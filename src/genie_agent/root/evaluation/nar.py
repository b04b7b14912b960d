"""Hashes a folder as Nix does, and works out the store path that Nix will give it."""

import base64
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

_NIX_BASE32 = "0123456789abcdfghijklmnpqrsvwxyz"


def nar_digest(folder: Path) -> tuple[bytes, int]:
    """The SHA-256 of the folder's Nix archive, and the archive's size."""
    digest, size = hashlib.sha256(), 0
    for token in _archive(bytes(folder)):
        digest.update(len(token).to_bytes(8, "little"))
        digest.update(token)
        digest.update(bytes(-len(token) % 8))
        size += 8 + len(token) + -len(token) % 8
    return digest.digest(), size


def sri(nar_digest: bytes) -> str:
    return f"sha256-{base64.b64encode(nar_digest).decode()}"


def source_path(nar_digest: bytes) -> str:
    fingerprint = f"source:sha256:{nar_digest.hex()}:/nix/store:source"
    digest = hashlib.sha256(fingerprint.encode()).digest()
    folded = int.from_bytes(digest[:20], "little") ^ int.from_bytes(digest[20:], "little")
    name = "".join(_NIX_BASE32[folded >> shift & 31] for shift in range(155, -1, -5))
    return f"/nix/store/{name}-source"


def _archive(top: bytes) -> Iterator[bytes]:
    yield b"nix-archive-1"
    yield from _node(top)


def _node(path: bytes) -> Iterator[bytes]:
    mode = os.lstat(path).st_mode
    yield from (b"(", b"type")
    if stat.S_ISLNK(mode):
        yield from (b"symlink", b"target", os.readlink(path))
    elif stat.S_ISDIR(mode):
        yield b"directory"
        for name in sorted(os.listdir(path)):
            yield from (b"entry", b"(", b"name", name, b"node")
            yield from _node(os.path.join(path, name))
            yield b")"
    elif stat.S_ISREG(mode):
        yield b"regular"
        if mode & stat.S_IXUSR:
            yield from (b"executable", b"")
        with open(path, "rb", buffering=0) as file:
            yield from (b"contents", file.read())
    yield b")"
