"""Memory and process limits by cgroup v2, where this process has been delegated a subtree."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

_CONTROLLERS = {"memory", "pids"}


class Cgroup:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def launcher(self) -> list[str]:
        """Joins before the program starts, so that nothing of it runs outside."""
        return ["/bin/sh", "-c", 'echo 0 >"$0" && exec "$@"', str(self._folder / "cgroup.procs")]

    @property
    def ran_out_of_memory(self) -> bool:
        lines = (self._folder / "memory.events").read_text().splitlines()
        return any(line.startswith("oom_kill ") and line != "oom_kill 0" for line in lines)


class Delegation:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def child(self, memory: int, processes: int) -> Iterator[Cgroup]:
        folder = self._folder / f"jail-{os.getpid()}-{next(self._numbers)}"
        folder.mkdir()
        try:
            (folder / "memory.max").write_text(str(memory))
            (folder / "pids.max").write_text(str(processes))
            (folder / "memory.oom.group").write_text("1")
            with contextlib.suppress(FileNotFoundError, PermissionError):  # No swap accounting.
                (folder / "memory.swap.max").write_text("0")
            yield Cgroup(folder)
        finally:
            _remove(folder)


def claim(own: Path | None = None) -> Delegation | None:
    """Takes over a cgroup that is writable, has both controllers and holds this process alone."""
    try:
        if own is None:
            lines = Path("/proc/self/cgroup").read_text().splitlines()
            own = Path("/sys/fs/cgroup" + next(x[3:] for x in lines if x.startswith("0::")))
        alone = (own / "cgroup.procs").read_text().split() == [str(os.getpid())]
        if not (alone and set((own / "cgroup.controllers").read_text().split()) >= _CONTROLLERS):
            return None
        # A cgroup that hands controllers on may hold no process itself.
        (own / "daemon").mkdir(exist_ok=True)
        (own / "daemon/cgroup.procs").write_text("0")
        (own / "cgroup.subtree_control").write_text("+memory +pids")
    except (OSError, StopIteration):
        return None
    return Delegation(own)


def _remove(folder: Path, tries: int = 10) -> None:
    try:
        folder.rmdir()
    except OSError:  # Its killed processes are not gone yet.
        if tries:
            asyncio.get_running_loop().call_later(1, _remove, folder, tries - 1)
