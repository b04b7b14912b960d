"""All that a jail can write: its /tmp, which has a fixed size and ends with the turn.

It is filled from the journal before Claude Code starts. Only the edits and the conversation are
read back, so nothing else that one turn leaves there can reach the next.
"""

import asyncio
import contextlib
import json
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from genie_agent.config.values import MIB
from genie_agent.core.redactor import Redactor
from genie_agent.wire.expert import Edit
from genie_agent.wire.unpack import DEEPEST, check_paths, write_file

T = TypeVar("T")

# These are relative to the jail's /tmp.
WORKTREE = "worktree"
CLAUDE_FOLDER = "claude"
TOOL_SOCKET = "tools.sock"
# Every jail has a Claude folder of its own, so one id serves all.
SESSION_ID = "00000000-0000-4000-8000-000000000000"
_SESSION = f"{CLAUDE_FOLDER}/projects/-tmp-{WORKTREE}/{SESSION_ID}.jsonl"

EDITED_FILES_MAX = 100
_EDITS_SIZE_MAX = MIB
_SESSION_SIZE_MAX = 16 * MIB
_PATH_MAX = 512
_STEERING = {".claude", ".git", ".mcp.json", "agents.md", "claude.md", "claude.local.md"}


class Given(NamedTuple):
    type: str
    data: bytes


@dataclass(frozen=True)
class Contents:
    """What a turn starts from."""

    files: Mapping[str, Given] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)
    session: bytes | None = None


class TooManyEdits(Exception):
    def __init__(self) -> None:
        limit = f"{EDITED_FILES_MAX} files or {_EDITS_SIZE_MAX:,} bytes"
        super().__init__(f"The edited files are over the limit of {limit}.")


def steers_claude(path: str) -> bool:
    """Whether Claude Code could take the file for instructions or settings."""
    return not _STEERING.isdisjoint(PurePosixPath(path.lower()).parts)


class Workspace:
    def __init__(self, descriptor: int, contents: Contents, redactor: Redactor) -> None:
        self.top = Path(f"/proc/self/fd/{descriptor}")
        self._descriptor = descriptor
        self._contents = contents
        self._redactor = redactor
        self._thread = ThreadPoolExecutor(max_workers=1)

    def close(self) -> None:
        # It queues behind work that was cancelled, which must not meet a reused descriptor.
        self._thread.submit(os.close, self._descriptor)
        self._thread.shutdown(wait=False)

    async def fill(self) -> None:
        await self._run(self._fill)

    async def edits(self) -> list[Edit]:
        """Against the files that root gave. Raises TooManyEdits."""
        return await self._run(self._edits)

    async def session(self) -> bytes | None:
        """Claude Code's record of the conversation, unless it has grown too large to keep."""
        return await self._run(self._session)

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))

    def _fill(self) -> None:
        files = dict(self._contents.files)
        files |= {edit.path: Given("regular", edit.text.encode()) for edit in self._contents.edits}
        check_paths(files)
        for folder in (WORKTREE, CLAUDE_FOLDER):
            (self.top / folder).mkdir()
        for path, file in files.items():
            write_file(self.top / WORKTREE / path, *file)
        if self._contents.session:
            write_file(self.top / _SESSION, "regular", self._contents.session)

    def _edits(self) -> list[Edit]:
        edits: list[Edit] = []
        room = _EDITS_SIZE_MAX
        for path, read in self._regular_files(WORKTREE):
            given = self._contents.files.get(path)
            data = read(max(room, len(given.data) if given else 0) + 1)
            if given and given.data == data:
                continue
            if steers_claude(path) or len(path) > _PATH_MAX or not path.isprintable():
                continue
            room -= len(data)
            if room < 0 or len(edits) == EDITED_FILES_MAX:
                raise TooManyEdits
            text = self._redactor.redact_file(data).decode(errors="replace")
            edits.append(Edit(path=path, text=text))
        return sorted(edits, key=lambda edit: edit.path)

    def _session(self) -> bytes | None:
        for path, read in self._regular_files(CLAUDE_FOLDER):
            if f"{CLAUDE_FOLDER}/{path}" == _SESSION:
                data = read(_SESSION_SIZE_MAX + 1)
                return self._redacted(data) if len(data) <= _SESSION_SIZE_MAX else None
        return None

    def _redacted(self, session: bytes) -> bytes:
        records = (self._redactor.redact_json(json.loads(line)) for line in session.splitlines())
        return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records).encode()

    def _regular_files(self, top: str) -> Iterator[tuple[str, Callable[[int], bytes]]]:
        """No symlink is followed, even one made meanwhile: it would lead into this host."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        for folder, inner, names, at in os.fwalk(top, dir_fd=self._descriptor):
            if folder.count("/") >= DEEPEST - 1:
                inner.clear()  # Root would refuse such a path, and the walk recurses.
            for name in names:
                with contextlib.suppress(OSError), open(os.open(name, flags, dir_fd=at), "rb") as f:
                    if stat.S_ISREG(os.fstat(f.fileno()).st_mode):
                        yield f"{folder}/{name}".removeprefix(f"{top}/"), f.read
