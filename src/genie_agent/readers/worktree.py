"""Fills a new folder from a snapshot or a commit. A secret is gone before its file is written."""

import base64
import functools
import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from subprocess import PIPE
from typing import IO, NamedTuple, TypedDict

from genie_agent.core import binaries
from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import holds_stand_in
from genie_agent.core.text import encodable
from genie_agent.wire.unpack import check_paths, decoded_size, write_file

_TYPES = {b"100755": "executable", b"120000": "symlink", b"160000": "submodule"}
# Root records these names, and reads them again at each use of the tree.
_NAMES_LENGTH, _SHORTEST_NAME = 32 * 1024, 32
_PIECE = 1024 * 1024


class Findings(TypedDict):
    """The fields of a tree that follow from what its files hold. Each names the first files."""

    redacted: list[str]
    stood_in: list[str]
    encrypted: list[str]


class Excess(TypedDict):
    """What had been counted when a limit was passed."""

    files: int
    size: int


class _Entry(NamedTuple):
    type: str
    blob: bytes
    size: int


def write_snapshot(top: str, redactor: Redactor, files: Iterable[tuple[str, str, str]]) -> Findings:
    """Takes each file's path, type and base64. The paths have passed `check_paths`."""
    decoded = ((path, type, base64.b64decode(text, validate=True)) for path, type, text in files)
    return _write(top, redactor, decoded, redacted_before=True)


def write_attached(
    top: str, redactor: Redactor, descriptor: int, opened: list[str], most: Excess
) -> tuple[Findings | None, Excess]:
    """Takes a snapshot's list of files as JSON. `opened` are paths that will be opened there."""
    with open(descriptor, "rb") as attached:
        attached.seek(0)
        files = [(file["path"], file["type"], file["base64"]) for file in json.load(attached)]
    counted = Excess(files=len(files), size=sum(decoded_size(text) for _, _, text in files))
    if counted["files"] > most["files"] or counted["size"] > most["size"]:
        return None, counted
    check_paths([path for path, _, _ in files], also=opened)
    return write_snapshot(top, redactor, files), counted


def check_out(
    top: str,
    mirror: str,
    git: str,
    env: Mapping[str, str],
    redactor: Redactor,
    commit: str,
    most: Excess,
) -> tuple[Findings | None, Excess]:
    """Files come out as they were committed, whatever .gitattributes asks for."""
    env = {**env, "GIT_DIR": mirror}
    entries, count = _list([git, "ls-tree", "-rtlz", commit], env, most["files"])
    counted = Excess(files=count, size=0)
    if count > most["files"]:
        return None, counted
    check_paths(entries, called="the repository")
    with subprocess.Popen([git, "cat-file", "--batch"], env=env, stdin=PIPE, stdout=PIPE) as blobs:
        start_of = functools.cache(lambda blob: _read(blobs, blob, binaries.START))
        sizes = {path: entry.size for path, entry in entries.items()}
        replaced = {}
        for path, stand_in in binaries.stand_ins(sizes, lambda path: start_of(entries[path].blob)):
            replaced[path] = b"" if entries[path].type == "submodule" else stand_in
            counted["size"] += 0 if stand_in else sizes[path]
            if counted["size"] > most["size"]:
                return None, counted
        files = (
            (path, type, _read(blobs, blob, size) if (data := replaced[path]) is None else data)
            for path, (type, blob, size) in entries.items()
        )
        return _write(top, redactor, files, redacted_before=False), counted


def _list(command: list[str], env: Mapping[str, str], most: int) -> tuple[dict[str, _Entry], int]:
    """Counts as it goes, since a small repository can describe a boundless tree."""
    entries: dict[str, _Entry] = {}
    count = 0
    with subprocess.Popen(command, env=env, stdout=PIPE) as listing:
        assert listing.stdout
        for seen, record in enumerate(_records(listing.stdout)):
            facts, _, name = record.partition(b"\t")
            mode, kind, blob, size = facts.split()
            if kind == b"tree":
                check_paths([os.fsdecode(name)], called="the repository")
            else:
                length = int(size) if kind == b"blob" else 0
                entries[os.fsdecode(name)] = _Entry(_TYPES.get(mode, "regular"), blob, length)
            if (count := max(len(entries), seen // 2)) > most:
                listing.kill()
                return entries, count
    if listing.returncode:
        raise Refused("clone", "git cannot list the repository's files")
    return entries, count


def _records(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while piece := stream.read(64 * 1024):
        *whole, rest = (rest + piece).split(b"\0")
        yield from whole


def _read(blobs: "subprocess.Popen[bytes]", blob: bytes, most: int) -> bytes:
    assert blobs.stdin
    assert blobs.stdout
    blobs.stdin.write(blob + b"\n")
    blobs.stdin.flush()
    size = int(blobs.stdout.readline().split()[2])
    data = blobs.stdout.read(min(size, most))
    for left in range(size - len(data) + 1, 0, -_PIECE):  # A line break ends it.
        blobs.stdout.read(min(left, _PIECE))
    return data


def _write(
    top: str, redactor: Redactor, files: Iterable[tuple[str, str, bytes]], *, redacted_before: bool
) -> Findings:
    found = Findings(redacted=[], stood_in=[], encrypted=[])
    try:
        for path, type, data in files:
            if type == "submodule":
                os.makedirs(f"{top}/{path}")
                continue
            clean = redactor.redact_file(data)
            write_file(f"{top}/{path}", type, clean)
            if clean != data or (redacted_before and holds_stand_in(clean)):
                _note(found["redacted"], path)
            if data.removeprefix(binaries.GIT_CRYPT) == binaries.STAND_IN:
                _note(found["stood_in"], path)
            if data.startswith(binaries.GIT_CRYPT):
                _note(found["encrypted"], path)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "a file is malformed"
        raise Refused("invalid", f"cannot store the files: {cause}") from None
    return found


def _note(names: list[str], path: str) -> None:
    if (len(names) + 1) * max(len(path), _SHORTEST_NAME) <= _NAMES_LENGTH:
        names.append(encodable(path))
