"""Lists and reads the files under one folder. The caller has confined each path to it."""

import fnmatch
import io
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from genie_agent.core.binaries import GIT_CRYPT
from genie_agent.core.errors import Refused
from genie_agent.core.text import encodable, head, printable

if TYPE_CHECKING:
    from genie_agent.core.redactor import Redactor

WHOLE_EXCERPT = 256 * 1024
_AROUND_A_QUOTE = 16 * 1024


def fit(lines: Iterable[str], room: int, more: str) -> str:
    """Takes from `lines` only what fits. `more` says how to get at the rest."""
    taken: list[str] = []
    for line in map(encodable, lines):  # File names can be any bytes.
        if (room := room - len(line.encode()) - 1) < 0:
            taken += [] if taken else [head(line, len(line.encode()) + room)]
            taken.append(f"[cut at limits.tool_output_size; {more}]")
            break
        taken.append(line)
    return "\n".join(taken)


def names(top: str, start: str = "") -> Iterator[str]:
    """The files at or under `start`, as paths from the top. No link is followed."""
    if not os.path.isdir(f"{top}/{start}"):
        yield start
        return
    waiting = [f"{start}/" if start else ""]
    while waiting:
        prefix = waiting.pop()
        try:
            entries = sorted(os.scandir(f"{top}/{prefix}"), key=lambda entry: entry.name)
        except OSError:  # Deeper than a path can name.
            continue
        inner = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        waiting += (f"{prefix}{name}/" for name in reversed(inner) if inner[name])
        yield from (prefix + name for name in inner if not inner[name])


def find(top: str, start: str, glob: str, prefix: str, room: int) -> str:
    """Files whose name or path matches. `prefix` stands before each path that is shown."""
    # `*` already crosses folders, so this makes `**/` match no folder too.
    matches = re.compile(fnmatch.translate(glob.removeprefix("./").replace("**/", "*"))).match
    skipped = len(start) + 1 if start else 0
    found = (
        prefix + path
        for path in names(top, start)
        if any(map(matches, {path.rpartition("/")[2], path[skipped:], path, prefix + path}))
    )
    return fit(found, room, "narrow the pattern")


def redacted(top: str, path: str, redactor: "Redactor") -> bytes:
    """The whole file, redacted before any cut could split a secret."""
    with open(f"{top}/{path}", "rb") as file:
        data = file.read()
    if data.startswith(GIT_CRYPT):
        raise Refused("binary", f"{path} is encrypted by git-crypt, and locked.")
    if b"\0" in data:
        raise Refused("binary", f"{path} is a binary file.")
    return redactor.redact_file(data).removeprefix(b"\xef\xbb\xbf")


def numbered(top: str, path: str, redactor: "Redactor", first: int, room: int) -> str:
    """The lines from `first` on, which counts from the end if it is negative."""
    data = redacted(top, path, redactor)
    count = data.count(b"\n") + (not data.endswith(b"\n"))
    first = max(min(first, count + 1) if first >= 0 else count + first + 1, 1)
    lines = enumerate(itertools.islice(io.BytesIO(data), first - 1, None), first)
    texts = ((number, line[:room].rstrip(b"\n").decode(errors="replace")) for number, line in lines)
    return fit((f"{n}: {printable(text)}" for n, text in texts), room, "go on with first_line")


def excerpt(top: str, path: str, redactor: "Redactor", quote: str) -> str:
    """A small file whole, or else the part around `quote`, whose white space may differ."""
    data = redacted(top, path, redactor)
    if len(data) > WHOLE_EXCERPT:
        import re2

        words = encodable(quote).encode().split()
        found = re2.search(rb"\s+".join(map(re2.escape, words)), data)
        start, end = found.span() if found else (0, 0)
        data = data[max(start - _AROUND_A_QUOTE, 0) : end + _AROUND_A_QUOTE][:WHOLE_EXCERPT]
    return data.decode(errors="replace")


def pick(
    top: str, redactor: "Redactor", transcript: str, changed: Collection[str], most: int, room: int
) -> dict[str, str]:
    """The texts of files that are changed or spoken of, and then of other Nix files."""
    spoken_of = {
        name: name in changed or name in transcript
        for name in names(top)
        if name.isprintable() and not os.path.islink(f"{top}/{name}")
    }
    wanted = [name for name in spoken_of if spoken_of[name] or name.endswith(".nix")]
    picked: dict[str, str] = {}
    for name in sorted(wanted, key=lambda name: (not spoken_of[name], name.count("/"))):
        if len(picked) < most and (size := os.path.getsize(f"{top}/{name}")) <= room:
            try:
                picked[name] = redacted(top, name, redactor).decode(errors="replace")
            except Refused:
                continue
            room -= size
    return picked
