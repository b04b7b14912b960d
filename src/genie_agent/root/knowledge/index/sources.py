"""Reads a channel's files as streams. Unpacked, its list of packages has some 400 MB."""

import codecs
import contextlib
import json
import lzma
import shutil
import sqlite3
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

import brotli
import ijson

from genie_agent.core.errors import Refused

Details = dict[str, Any]

_PIECE = 256 * 1024
_TEXT_SIZE = 2000
_USUAL_PLATFORMS = ("x86_64-linux", "aarch64-linux", "x86_64-darwin", "aarch64-darwin")
_MALFORMED = (
    *(ijson.JSONError, brotli.error, lzma.LZMAError, tarfile.TarError, sqlite3.DatabaseError),
    *(EOFError, ValueError, AttributeError, TypeError),
)


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except _MALFORMED:
        raise Refused("index", f"{name} is cut short, or is not in a channel's format.") from None


def packages(file: Path, name: str) -> Iterator[tuple[str, Details]]:
    with reading(name), file.open("rb") as stream:
        for attribute, entry in ijson.kvitems(_Json(stream, name), "packages", use_float=True):
            yield attribute, _package(entry, entry.get("meta") or {})


def options(file: Path, name: str) -> Iterator[tuple[str, Details]]:
    with reading(name), file.open("rb") as stream:
        for path, entry in ijson.kvitems(_Json(stream, name), "", use_float=True):
            yield path, _option(entry)


def evaluated_options(file: Path) -> Iterator[tuple[str, Details]]:
    """One to a line, in the channel's format."""
    with file.open(encoding="utf-8", errors="replace") as lines:
        for entry in map(json.loads, lines):
            flags = {flag: True for flag in ("hidden", "removed") if entry.get(flag)}
            yield entry["name"], _option(entry) | flags


def programs(file: Path, name: str, scratch: Path) -> Iterator[tuple[str, str]]:
    """From `programs.sqlite`, or from an archive that holds it."""
    with reading(name):
        if name.endswith(".tar.xz"):
            archive, file = file, scratch / "programs.sqlite"
            if not _extract(archive, file):
                return
        uri = f"{file.absolute().as_uri()}?immutable=1"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            yield from database.execute("SELECT name, package FROM Programs")


def files_in(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Each with its name and size. It can be read until the next one is asked for."""
    with tarfile.open(archive, "r|xz") as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            if member.isfile() and (stream := tar.extractfile(member)):
                yield member.name, member.size, stream


def _extract(archive: Path, target: Path) -> bool:
    for name, _, stream in files_in(archive):
        if name.endswith("/programs.sqlite"):
            with target.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            return True
    return False


class _Json:
    """A file's bytes, unpacked if its name says so, and without a byte order mark."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        pieces = (
            _unpacked(stream) if name.endswith(".br") else iter(lambda: stream.read(_PIECE), b"")
        )
        self._pieces = filter(None, pieces)
        self._is_first = True

    def read(self, size: int) -> bytes:
        if not size:  # That is how ijson asks whether it gets bytes.
            return b""
        piece: bytes = next(self._pieces, b"")
        is_first, self._is_first = self._is_first, False
        return piece.removeprefix(codecs.BOM_UTF8) if is_first else piece


def _unpacked(stream: BinaryIO) -> Iterator[bytes]:
    unpacker = brotli.Decompressor()
    while not unpacker.is_finished():
        wants_more = unpacker.can_accept_more_data()
        packed = stream.read(_PIECE // 16) if wants_more else b""
        piece = unpacker.process(packed, output_buffer_limit=_PIECE)
        if wants_more and not (packed or piece):
            raise EOFError
        yield piece


def _package(entry: dict[str, Any], meta: dict[str, Any]) -> Details:
    licences = _listed(meta.get("license"))
    bad = _listed(meta.get("badPlatforms"))
    platforms = [p for p in _listed(meta.get("platforms")) if isinstance(p, str) and p not in bad]
    is_unfree = any(isinstance(each, dict) and each.get("free") is False for each in licences)
    return {
        "description": _text(meta.get("description")) or "",
        "version": _text(entry.get("version")) or "",
        "license": [name for name in map(_licence, licences) if name],
        "platforms": [p for p in _USUAL_PLATFORMS if p in platforms] or platforms[:4],
        "unfree": bool(meta.get("unfree") or is_unfree),
        "broken": bool(meta.get("broken")),
        "insecure": bool(meta.get("insecure") or meta.get("knownVulnerabilities")),
        "homepage": _text(next(iter(_listed(meta.get("homepage"))), None)),
        "main_program": _text(meta.get("mainProgram")),
    }


def _licence(licence: Any) -> str | None:
    if isinstance(licence, dict):
        licence = licence.get("spdxId") or licence.get("shortName") or licence.get("fullName")
    return _text(licence)


def _option(entry: dict[str, Any]) -> Details:
    files = (
        f.get("name") if isinstance(f, dict) else f for f in _listed(entry.get("declarations"))
    )
    return {
        "description": _text(entry.get("description")) or "",
        "type": _text(entry.get("type")) or "",
        "default": _value(entry["default"]) if "default" in entry else None,
        "example": _value(entry["example"]) if "example" in entry else None,
        "declarations": [str(file).strip("<>") for file in files][:4],
    }


def _value(value: Any) -> str | None:
    """Older channels give the value itself, and newer ones its Nix text."""
    is_text = isinstance(value, dict) and "_type" in value and "text" in value
    return _text(value if is_text else json.dumps(value, ensure_ascii=False))


def _text(value: Any) -> str | None:
    value = value.get("text") if isinstance(value, dict) else value
    return None if value is None else str(value).strip()[:_TEXT_SIZE]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
