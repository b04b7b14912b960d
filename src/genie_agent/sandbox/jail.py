"""The surroundings of one untrusted process: a bubblewrap jail, or bare limits where none works."""

import asyncio
import contextlib
import os
import shutil
import signal
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genie_agent.sandbox import closure, proc, process_group
from genie_agent.sandbox.cgroup import Cgroup
from genie_agent.sandbox.memory_file import memory_file
from genie_agent.sandbox.seccomp import compiled_filter
from genie_agent.sandbox.system import require_program


@dataclass(frozen=True)
class Limits:
    memory: int
    disk: int
    # With one, the process can neither fork nor open a socket.
    processes: int


class Jail(ABC):
    """`tmp` is private, writable and gone afterwards."""

    tmp: str

    def __init__(self, prlimit: Path, limits: Limits, cgroup: Cgroup | None = None) -> None:
        self._limits = limits
        self._cgroup = cgroup
        self._limited = [
            str(prlimit),
            "--core=0",
            *([] if cgroup else [f"--data={limits.memory}"]),
            f"--fsize={limits.disk}",
        ]

    @property
    def ran_out_of_memory(self) -> bool:
        """Only a cgroup can tell. Under an rlimit, the program itself fails to allocate."""
        return self._cgroup is not None and self._cgroup.ran_out_of_memory

    def program(self, name: str | Path) -> str:
        """Makes a program visible, with all that it needs to run, and returns its path."""
        return str(require_program(str(name)))

    def packages(self, folder: Path) -> str:
        """Makes a folder of Python packages visible, with the libraries that they load."""
        return str(folder)

    def mount_proc(self) -> None:  # noqa: B027
        """Only for a program that cannot do without: /proc tells of the host and its paths."""

    @abstractmethod
    def expose(self, path: Path, at: str, *, writable: bool = False) -> str:
        """Makes a host path visible, and returns the name that the process knows it by."""

    @abstractmethod
    def place(self, folder: Path, at: str) -> None:
        """Puts a folder or file at exactly `at`, under `tmp`. The process must not change it."""

    @abstractmethod
    def copy_in(self, file: Path, at: str) -> None:
        """Gives the process a copy of its own at `at`, under `tmp`."""

    @abstractmethod
    async def spawn(
        self, command: Sequence[str], env: Mapping[str, str], **streams: Any
    ) -> asyncio.subprocess.Process:
        """Starts `command` with `env` as its whole environment."""


class Bubblewrap(Jail):
    tmp = "/tmp"

    def __init__(
        self, bwrap: Sequence[str], prlimit: Path, limits: Limits, cgroup: Cgroup | None
    ) -> None:
        super().__init__(prlimit, limits, cgroup)
        self._bwrap = bwrap
        self._mounts: list[str] = []
        self._copies: list[tuple[Path, str]] = []
        self._closure = closure.of_program(prlimit)
        self._nix: Path | None = None
        self._has_proc = False

    def program(self, name: str | Path) -> str:
        path = super().program(name)
        self._closure |= closure.of_program(Path(path))
        if name == "nix":
            self._nix = Path(path)
        return path

    def packages(self, folder: Path) -> str:
        self._closure |= closure.of_packages(folder)
        return str(folder)

    def mount_proc(self) -> None:
        self._has_proc = True

    def expose(self, path: Path, at: str, *, writable: bool = False) -> str:
        self._mounts += ["--bind" if writable else "--ro-bind", str(path), at]
        return at

    def place(self, folder: Path, at: str) -> None:
        self.expose(folder, at)

    def copy_in(self, file: Path, at: str) -> None:
        self._copies.append((file, at))

    async def spawn(
        self, command: Sequence[str], env: Mapping[str, str], **streams: Any
    ) -> asyncio.subprocess.Process:
        alone = self._limits.processes == 1
        with contextlib.ExitStack() as opened:
            program = opened.enter_context(os.fdopen(memory_file("seccomp"), "wb"))
            copies = {opened.enter_context(f.open("rb")).fileno(): at for f, at in self._copies}
            os.pwrite(program.fileno(), compiled_filter(alone=alone), 0)
            return await process_group.start(
                *(self._cgroup.launcher if self._cgroup else ()),
                self._bwrap[0],
                # /tmp comes first, so that a Python installed under it can be bound on top.
                *("--size", str(self._limits.disk), "--tmpfs", self.tmp),
                *self._bwrap[1:],
                *closure.mounts(self._closure),
                *(["--proc", "/proc"] if self._has_proc else proc.mounts(self._nix)),
                *self._mounts,
                *(word for fd, at in copies.items() for word in ("--file", str(fd), at)),
                *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", self.tmp),
                *("--seccomp", str(program.fileno())),
                *(["--as-pid-1"] if alone else []),
                "--",
                *self._limited,
                f"--nproc={self._limits.processes}",
                *command,
                env=env,
                pass_fds=[program.fileno(), *copies, *streams.pop("pass_fds", ())],
                **streams,
            )


class Unjailed(Jail):
    def __init__(self, tmp: str, prlimit: Path, limits: Limits) -> None:
        super().__init__(prlimit, limits)
        self.tmp = tmp

    def expose(self, path: Path, at: str, *, writable: bool = False) -> str:
        return str(path)

    def place(self, folder: Path, at: str) -> None:
        if folder.is_dir():
            shutil.copytree(folder, at, symlinks=True)
        else:
            self.copy_in(folder, at)

    def copy_in(self, file: Path, at: str) -> None:
        Path(at).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, at)

    async def spawn(
        self, command: Sequence[str], env: Mapping[str, str], **streams: Any
    ) -> asyncio.subprocess.Process:
        return await process_group.start(*self._limited, *command, env=env, cwd=self.tmp, **streams)


def kill(process: asyncio.subprocess.Process) -> None:
    """Ends the whole group at once. An untrusted program may ignore SIGTERM."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
