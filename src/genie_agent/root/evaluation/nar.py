"""Hashes a folder as Nix does, and works out the store path that Nix will give it."""

import base64
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from genie_agent.core.errors import Refused
from genie_agent.daemon.folders import walk

_DEEPEST = 100
_NIX_BASE32 = "0123456789abcdfghijklmnpqrsvwxyz"
_PIECE = 64 * 1024


def nar_digest(folder: Path) -> tuple[bytes, int]:
    """The SHA-256 of the folder's Nix archive, and the archive's size."""
    digest, size = hashlib.sha256(_MAGIC), len(_MAGIC)
    for piece in _node(bytes(folder)):
        digest.update(piece)
        size += len(piece)
    return digest.digest(), size


def measure(folder: str) -> tuple[str, int, int]:
    """For a reader: the archive's hash and size, and the folder's size on the disk."""
    found = [(path.count("/"), status.st_blocks * 512) for path, status in walk(Path(folder))]
    if max(depth for depth, _ in found) > _DEEPEST:
        raise Refused("input", f"An input is over {_DEEPEST} folders deep.")
    digest, size = nar_digest(Path(folder))
    return digest.hex(), size, sum(blocks for _, blocks in found)


def sri(nar_digest: bytes) -> str:
    return f"sha256-{base64.b64encode(nar_digest).decode()}"


def source_path(nar_digest: bytes) -> str:
    fingerprint = f"source:sha256:{nar_digest.hex()}:/nix/store:source"
    digest = hashlib.sha256(fingerprint.encode()).digest()
    folded = int.from_bytes(digest[:20], "little") ^ int.from_bytes(digest[20:], "little")
    name = "".join(_NIX_BASE32[folded >> shift & 31] for shift in range(155, -1, -5))
    return f"/nix/store/{name}-source"


def _framed(*tokens: bytes) -> bytes:
    return b"".join(len(t).to_bytes(8, "little") + t + bytes(-len(t) % 8) for t in tokens)


_MAGIC, _CLOSE = _framed(b"nix-archive-1"), _framed(b")")
_ENTRY, _NODE = _framed(b"entry", b"(", b"name"), _framed(b"node")
_LINK = _framed(b"(", b"type", b"symlink", b"target")
_FOLDER = _framed(b"(", b"type", b"directory")
_FILE = _framed(b"(", b"type", b"regular", b"contents")
_PROGRAM = _framed(b"(", b"type", b"regular", b"executable", b"", b"contents")


def _node(path: bytes) -> Iterator[bytes]:
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        yield _LINK + _framed(os.readlink(path)) + _CLOSE
    elif stat.S_ISDIR(status.st_mode):
        yield _FOLDER
        for name in sorted(os.listdir(path)):
            yield _ENTRY + _framed(name) + _NODE
            yield from _node(path + b"/" + name)
            yield _CLOSE
        yield _CLOSE
    elif stat.S_ISREG(status.st_mode):
        kind = _PROGRAM if status.st_mode & stat.S_IXUSR else _FILE
        yield kind + status.st_size.to_bytes(8, "little")
        yield from _contents(path)
        yield bytes(-status.st_size % 8) + _CLOSE


def _contents(path: bytes) -> Iterator[bytes]:
    """In pieces, since a stranger's input may hold a file larger than root's memory."""
    file = os.open(path, os.O_RDONLY)
    try:
        while piece := os.read(file, _PIECE):
            yield piece
    finally:
        os.close(file)
