"""Public repositories: a shared cache of bare mirrors, and git run on them in a jail."""

import asyncio
import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, Field

from genie_agent.config.schema import Config
from genie_agent.config.values import GIB
from genie_agent.core.flake_ref import Repository
from genie_agent.core.text import one_line, printable, tail
from genie_agent.root.folder_cache import FolderCache
from genie_agent.root.trees import Tree, TreeStore, new_folder_name
from genie_agent.sandbox import capture
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.capture import JOBS, Finished
from genie_agent.sandbox.cell import Cell, Limits
from genie_agent.sandbox.egress import Egress
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.envelope import Refused

_READ_TIMEOUT_S = 30
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "credential.helper": "",
    "protocol.allow": "never",
    "protocol.http.allow": "always",
    "protocol.https.allow": "always",
    # Packs stay packed, so the bytes that the egress filter counts are the bytes on the disk.
    "fetch.unpackLimit": "1",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "pack.threads": "2",
}


class _Cloned(BaseModel):
    revision: str = Field("", pattern="^[0-9a-f]*$")
    ref: str = ""
    path: str = ""
    # Set instead, if the tree is too large.
    files: int = 0
    size: int = 0


class Repositories:
    def __init__(self, config: Config, sandbox: Sandbox) -> None:
        self._limits = config.limits
        self._timeout_s = config.eval.fetch_timeout_s
        self._sandbox = sandbox
        self._addresses = AddressFilter(config.net.allow)
        self._mirrors = FolderCache(config.state_dir / "mirrors", config.limits.mirror_cache_size)

    async def clone(self, repository: Repository, store: TreeStore, thread: str) -> Tree:
        """Raises Refused with the cause."""
        folder = new_folder_name()
        top = store.path(thread, Tree(repository.name, folder))
        top.mkdir(parents=True)
        cloned = await self._fetch_and_check_out(repository, top)
        if excess := self._limits.worktree_excess(cloned.files, cloned.size):
            raise Refused("too_large", f"The repository {excess}.")
        is_branch = cloned.ref.startswith("refs/heads/")
        return Tree(
            name=repository.name,
            folder=folder,
            subfolder=repository.subfolder or _nearest_flake(top, cloned.path),
            revision=cloned.revision,
            redacted=await asyncio.to_thread(store.redact_in_place, top),
            url=repository.url,
            branch=cloned.ref.removeprefix("refs/heads/") if is_branch else None,
        )

    async def read(self, url: str, arguments: list[str]) -> Finished:
        """Runs git with no network, on a mirror that it cannot write."""
        with self._mirror(url) as mirror, self._cell() as cell:
            if not mirror.exists():
                raise Refused("gone", "The history is no longer cached. Clone it again.")
            env = _environment(cell, cell.expose(mirror, "/mirror"))
            command = [cell.program("git"), "--no-pager", "--literal-pathspecs", *arguments]
            return await capture.run(cell, command, env, _READ_TIMEOUT_S)

    async def _fetch_and_check_out(self, repository: Repository, top: Path) -> _Cloned:
        limits = self._limits
        with self._mirror(repository.url) as mirror:
            async with self._mirrors.lock(mirror.parent.name):
                mirror.mkdir(parents=True, exist_ok=True)
                room = limits.mirror_size - self._mirrors.size(mirror.parent.name)
                egress = Egress(self._addresses, ["*"], room)
                try:
                    finished = await self._run_clone(repository, mirror, top, egress)
                finally:
                    self._account_for(mirror, overflowed=egress.exhausted)
            await self._mirrors.make_room()
        if egress.exhausted:
            over = f"{limits.mirror_size:,} bytes (`limits.mirror_size`)"
            raise Refused("too_large", f"The repository's history is over {over}.")
        if finished.timed_out:
            raise Refused("timeout", "Cloning took too long (`eval.fetch_timeout_s`).")
        if finished.exit:
            raise Refused("clone", f"The repository cannot be cloned: {_cause(finished)}")
        return _Cloned.model_validate_json(finished.stdout)

    async def _run_clone(
        self, repository: Repository, mirror: Path, top: Path, egress: Egress
    ) -> Finished:
        with self._cell() as cell:
            task = {
                "git": cell.program("git"),
                "url": repository.url,
                "ref": repository.ref,
                "out": cell.expose(top, "/out", writable=True),
                "files_max": self._limits.worktree_files,
                "size_max": self._limits.worktree_size,
            }
            command = [*capture.python_command(cell, JOBS / "git_clone.py"), json.dumps(task)]
            env = _environment(cell, cell.expose(mirror, "/mirror", writable=True))
            return await capture.run(cell, command, env, self._timeout_s, egress)

    def _account_for(self, mirror: Path, *, overflowed: bool) -> None:
        packs = [file.lstat().st_size for file in mirror.glob("objects/*/*")]
        if overflowed or not packs:
            shutil.rmtree(mirror.parent, ignore_errors=True)
        else:
            self._mirrors.set_size(mirror.parent, sum(packs))

    @contextlib.contextmanager
    def _mirror(self, url: str) -> Iterator[Path]:
        name = hashlib.sha256(url.removesuffix(".git").encode()).hexdigest()
        with self._mirrors.using([name]):
            yield self._mirrors.folder / name / "git"

    def _cell(self) -> contextlib.AbstractContextManager[Cell]:
        disk = max(self._limits.mirror_size, self._limits.worktree_size, 16 << 20)
        return self._sandbox.cell(Limits(memory=GIB, disk=disk, processes=64))


def _environment(cell: Cell, mirror: str) -> dict[str, str]:
    env = {
        "HOME": cell.tmp,
        "PATH": os.path.dirname(cell.program("git")),
        "GIT_DIR": mirror,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_CONFIG_COUNT": str(len(_SETTINGS)),
    }
    for number, (key, value) in enumerate(_SETTINGS.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def _cause(finished: Finished) -> str:
    if finished.cut_off:
        return f"{finished.cut_off}."
    if "could not read Username" in finished.stderr:
        return "it does not exist, or it is private."
    return one_line(printable(tail(finished.stderr, 300)))


def _nearest_flake(top: Path, path: str) -> str:
    """A browser's address may point at any file or folder inside the flake."""
    start = PurePosixPath(path.strip("/"))
    inside = (p for p in (start, *start.parents) if ".." not in p.parts and p.parts)
    return next(
        (str(folder) for folder in inside if os.path.lexists(top / folder / "flake.nix")), ""
    )
