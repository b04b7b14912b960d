"""Builds a new index beside the old one, and puts it in that one's place once it is whole."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx

from genie_agent.config.schema import Config
from genie_agent.config.values import GIB, MIB
from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.daemon.folders import remove
from genie_agent.daemon.lock import AlreadyRunning, hold_lock
from genie_agent.net.replies import HEADERS
from genie_agent.readers.runner import Bounds, Readers, Writable
from genie_agent.root.evaluation.resources import Resources
from genie_agent.root.knowledge.index import build, evaluated, layout
from genie_agent.root.knowledge.index.store import Index
from genie_agent.sandbox.host import Sandbox

# Gets what is being done, or a result that is worth keeping in sight.
Tell = Callable[[str], None]

_BOUNDS = Bounds(seconds=1800, memory=256 * MIB)
_DOWNLOAD_SIZE = GIB
_IN_A_CHANNEL = {
    "packages": "packages.json.br",
    "nixos": "options.json.br",
    "programs": "nixexprs.tar.xz",
}
_IN_A_FOLDER = {
    "packages": ("packages.json", "packages.json.br"),
    "nixos": ("options.json", "options.json.br"),
    "programs": ("nixexprs.tar.xz", "programs.sqlite"),
}
_CALLED = {"packages": "packages", "programs": "programs"} | {
    system: f"{name} options" for system, name in layout.SYSTEM_NAMES.items()
}


class Update:
    def __init__(self, config: Config, sandbox: Sandbox, progress: Tell, result: Tell) -> None:
        self._config, self._sandbox = config, sandbox
        self._progress, self._result = progress, result
        self._readers = Readers(sandbox)
        self._old = Index(config.state_dir)
        self._scratch = config.state_dir / "index-update"
        self._new = self._scratch / "new"

    async def run(self, folder: Path | None = None) -> None:
        """From that folder, or else from the channel. Raises Refused, and the old index stays."""
        channel = self._config.index.channel_for(self._config.eval.registry["nixpkgs"])
        with self._alone(), contextlib.closing(self._old):
            await asyncio.to_thread(remove, self._scratch)
            self._new.mkdir(parents=True)
            try:
                await self._add_lists(folder, channel)
                for system in ("home", "darwin"):
                    await self._add_evaluated(system)
                self._progress("Sorting")
                await self._step(build.finish, str(folder or httpx.URL(channel).path.strip("/")))
                await asyncio.to_thread(self._swap)
            finally:
                await asyncio.to_thread(remove, self._scratch)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        lock = self._config.state_dir / "index.lock"
        try:
            with hold_lock(lock, "An update of the index"):
                self._hand_over(lock)
                yield
        except AlreadyRunning as error:
            raise Refused("index", str(error)) from None

    async def _add_lists(self, folder: Path | None, channel: str) -> None:
        steps = {"packages": build.add_packages, "nixos": build.add_options}
        for part, step in (steps | {"programs": build.add_programs}).items():
            if folder:
                files = (folder / name for name in _IN_A_FOLDER[part])
                file = next((file for file in files if file.is_file()), None)
                lack = f"{folder} has no {min(_IN_A_FOLDER[part], key=len)}"
            else:
                file = await self._download(channel, _IN_A_CHANNEL[part])
                lack = f"the channel has no {_IN_A_CHANNEL[part]} (`index.channel`)"
            if file:
                self._progress(f"Reading {file.name}")
                self._count(part, await self._step(step, file.resolve(), file.name))
            elif part == "packages":
                raise Refused("index", f"No index is built: {lack}.")
            else:
                await self._carry_over(part, lack)

    async def _add_evaluated(self, system: str) -> None:
        self._progress(f"Evaluating {_CALLED[system]}")
        # Root may be running, and its cache of inputs is for one process.
        settings = self._config.eval.model_copy(update={"backend": "local"})
        config = self._config.model_copy(update={"state_dir": self._scratch, "eval": settings})
        file = self._scratch / f"{system}.jsonl"
        try:
            resources = Resources(config, self._sandbox, Redactor(), None)
            await evaluated.list_options(system, resources, self._sandbox, file)
        except Refused as refusal:
            return await self._carry_over(system, str(refusal))
        return self._count(system, await self._step(build.add_evaluated_options, file, system))

    async def _carry_over(self, part: str, reason: str) -> None:
        kept = self._old.about() and await self._step(build.carry_over, self._old.file, part)
        fate = "kept as they were" if kept else "left out"
        self._result(f"The {_CALLED[part]} are {fate}: {reason.rstrip('.')}.")

    async def _step(self, step: Callable[..., Any], *arguments: object) -> Any:
        return await self._readers.run(
            step, Writable(self._new), *arguments, doing="Building the index", bounds=_BOUNDS
        )

    def _count(self, part: str, count: int) -> None:
        self._result(f"{count:,} {_CALLED[part]}")

    async def _download(self, channel: str, name: str) -> Path | None:
        """As it is sent, still packed. None if the channel has no such file."""
        file, size = self._scratch / name, 0
        headers = {
            **HEADERS,
            "Accept-Encoding": "br, identity" if name.endswith(".br") else "identity",
        }
        self._progress(f"Downloading {name}")
        try:
            async with (
                asyncio.timeout(_BOUNDS.seconds),
                httpx.AsyncClient(follow_redirects=True, timeout=60, headers=headers) as client,
                client.stream("GET", f"{channel}/{name}") as response,
            ):
                if response.status_code == 404:
                    return None
                if response.status_code != 200:
                    raise Refused("index", f"{name}: the channel answers {response.status_code}.")
                with file.open("wb") as copy:
                    async for piece in response.aiter_raw(MIB):
                        if (size := size + copy.write(piece)) > _DOWNLOAD_SIZE:
                            raise Refused("index", f"{name} has over {_DOWNLOAD_SIZE:,} bytes.")
                        self._progress(f"Downloading {name}: {size / MIB:.0f} MiB")
        except (httpx.HTTPError, TimeoutError) as error:
            cause = str(error) or type(error).__name__
            raise Refused("index", f"{name} cannot be downloaded: {cause}.") from None
        return file

    def _swap(self) -> None:
        new = self._new / layout.FILE_NAME
        with new.open("rb") as file:
            os.fsync(file.fileno())
        self._hand_over(new)
        new.replace(self._old.file)

    def _hand_over(self, file: Path) -> None:
        """uid 0 may update the index of a root that runs as another user."""
        if os.geteuid() == 0:
            owner = self._config.state_dir.stat()
            os.chown(file, owner.st_uid, owner.st_gid, follow_symlinks=False)
