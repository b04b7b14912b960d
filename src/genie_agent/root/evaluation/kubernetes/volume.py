"""The claim that root fills and Pods read: a folder for each Job, and one copy of each input."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path, PurePosixPath

from genie_agent.root.worktrees.folder_cache import FolderCache

JOBS = "jobs"
_INPUTS = "inputs"


class Layout:
    """Notes what a Pod is to see. Nothing is copied until its Job turns out to be new."""

    tmp = "/tmp"

    def __init__(self) -> None:
        # Each is a source on this host, by its path in the Pod.
        self.exposed: dict[str, Path] = {}
        self.inputs: dict[str, Path] = {}
        self.copied: dict[str, Path] = {}

    def expose(self, path: Path, at: str) -> str:
        self.exposed[at] = path
        return at

    def place(self, folder: Path, at: str) -> None:
        self.inputs[at] = folder

    def copy_in(self, file: Path, at: str) -> None:
        self.copied[at] = file

    def mounts(self, job: str) -> dict[str, str]:
        """The part of the claim that is mounted at each path."""
        own = {at: f"{JOBS}/{job}{at}" for at in self.exposed}
        return own | {at: f"{_INPUTS}/{PurePosixPath(at).name}/source" for at in self.inputs}


class Volume:
    def __init__(self, folder: Path, input_cache_size: int) -> None:
        self._jobs = folder / JOBS
        self._inputs = FolderCache(folder / _INPUTS, input_cache_size)

    def jobs(self, prefix: str = "") -> list[str]:
        return [folder.name for folder in self._jobs.glob(f"{prefix}*")]

    @contextlib.asynccontextmanager
    async def holding_inputs(self, layout: Layout) -> AsyncIterator[None]:
        """A store path's name stands for its content, which root has checked."""
        sources = {PurePosixPath(at).name: source for at, source in layout.inputs.items()}
        with self._inputs.using(sources.keys()):
            for name, source in sources.items():
                await self._keep(name, source)
            yield

    async def _keep(self, name: str, source: Path) -> None:
        cache = self._inputs
        async with cache.lock(name):
            if (cache.folder / name).exists():
                return
            async with cache.scratch() as scratch:
                entry = scratch / name
                await _to_its_end(lambda: cache.set_size(entry, _copy(source, entry / "source")))
                entry.rename(cache.folder / name)
        await cache.make_room()

    async def stage(self, job: str, layout: Layout, own_files: Mapping[str, bytes]) -> None:
        """`own_files` appear in /genie, and /genie/seed is what the Pod's /tmp starts as."""
        top = self._jobs / job
        seed = top / "genie/seed"

        def write() -> None:
            shutil.rmtree(top, ignore_errors=True)
            self._jobs.mkdir(mode=0o700, exist_ok=True)
            if os.geteuid() == 0:  # `genie doctor` must not make a folder that root cannot use.
                shutil.chown(self._jobs, self._jobs.parent.stat().st_uid)
            seed.mkdir(parents=True)
            for name, data in own_files.items():
                (top / "genie" / name).write_bytes(data)
            for at, file in layout.copied.items():
                _copy(file, seed / PurePosixPath(at).relative_to(layout.tmp))
            # A runtime would make a mount's missing parents itself, and Nix could not write there.
            for at in layout.inputs:
                parent = PurePosixPath(at).parent.relative_to(layout.tmp)
                (seed / parent).mkdir(parents=True, exist_ok=True)
            _make_readable(top)
            for at, source in layout.exposed.items():
                _copy(source, top / at.lstrip("/"))

        await _to_its_end(write)

    async def remove(self, job: str) -> None:
        await _to_its_end(lambda: shutil.rmtree(self._jobs / job, ignore_errors=True))


async def _to_its_end(work: Callable[[], None]) -> None:
    """A thread cannot be cancelled, and must not go on writing after the clean-up."""
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(running)
    finally:
        await asyncio.wait([running])


def _copy(source: Path, target: Path) -> int:
    """Returns the size. Links stay links."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=shutil.copy)
    else:
        shutil.copy(source, target)
    return _make_readable(target)


def _make_readable(top: Path) -> int:
    """The Pod runs as another user. Of a mode, Nix's hash takes only the owner's right to run."""
    size = 0
    below = (Path(at, name) for at, folders, files in os.walk(top) for name in folders + files)
    for path in (top, *below):
        if not path.is_symlink():
            status = path.stat()
            path.chmod(0o755 if status.st_mode & 0o100 else 0o644)
            size += status.st_size
    return size
