"""The two ways to start a worker. Each gives root's end of its socket, and ends it afterwards."""

import asyncio
import contextlib
import os
import secrets
import shutil
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from subprocess import DEVNULL

import structlog

import genie_agent
from genie_agent.config.models import Executor
from genie_agent.config.schema import Config
from genie_agent.config.values import MIB
from genie_agent.sandbox.host import Sandbox
from genie_agent.sandbox.jail import Limits, kill
from genie_agent.sandbox.system import PYTHON

log = structlog.get_logger()

PROGRAM = Path(genie_agent.__file__).with_name("worker")

Launcher = Callable[[], contextlib.AbstractAsyncContextManager[socket.socket]]

_LIMITS = Limits(memory=256 * MIB, disk=4 * MIB, processes=1)
_START = "import sys; sys.path.append(sys.argv[1]); from worker.loop import main; main()"
_CONNECT_AND_START = """\
import os, socket
os.chdir(os.path.dirname(os.path.abspath(__file__)))
root = socket.socket(socket.AF_UNIX)
root.connect("root.sock")
os.dup2(root.fileno(), 0)
from worker.loop import main
main()
"""
_EXECUTOR_TIMEOUT_S = 60
_EXECUTOR_ENVIRONMENT = ("PATH", "HOME", "XDG_RUNTIME_DIR")


class ExecutorFailed(Exception):
    pass


def launcher_for(config: Config, sandbox: Sandbox) -> Launcher:
    if (executor := config.tier1.executor) is None:
        return lambda: _in_jail(sandbox)
    folder = config.state_dir / "workers"
    # Workers from before a crash have ended by themselves, at the end of their sockets.
    shutil.rmtree(folder, ignore_errors=True)
    return lambda: _by_executor(executor, folder / f"genie-{secrets.token_hex(8)}")


@contextlib.asynccontextmanager
async def _in_jail(sandbox: Sandbox) -> AsyncIterator[socket.socket]:
    ours, theirs = socket.socketpair()
    with sandbox.jail(_LIMITS) as jail, ours:
        with theirs:
            folder = Path(jail.expose(PROGRAM, "/genie/worker")).parent
            command = [jail.program(PYTHON), "-I", "-S", "-B", "-c", _START, str(folder)]
            process = await jail.spawn(command, {}, stdin=theirs, stdout=DEVNULL, stderr=DEVNULL)
        try:
            yield ours
        finally:
            kill(process)
            await process.wait()


@contextlib.asynccontextmanager
async def _by_executor(executor: Executor, folder: Path) -> AsyncIterator[socket.socket]:
    """The container shares only the folder: the worker's program, and a socket for one use."""
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with _listening_in(folder) as listener:
            stack.push_async_callback(_stop, executor, folder)
            process = await _run(executor.start, folder)
            stack.callback(kill, process)
            connection = stack.enter_context(await _accept(listener, process))
        yield connection


def _listening_in(folder: Path) -> socket.socket:
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    shutil.copytree(PROGRAM, folder / "worker", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "__main__.py").write_text(_CONNECT_AND_START)
    listener, handle = socket.socket(socket.AF_UNIX), os.open(folder, os.O_PATH)
    try:
        listener.bind(f"/proc/self/fd/{handle}/root.sock")  # Its own path may be too long.
    finally:
        os.close(handle)
    listener.listen(1)
    listener.setblocking(False)
    # The container's user may be anyone. On the host, the folder above keeps others out.
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o666 if path.is_socket() else 0o755)
    return listener


async def _accept(listener: socket.socket, start: asyncio.subprocess.Process) -> socket.socket:
    """The start command may run as long as the container, or leave it running and exit with 0."""
    accepting = asyncio.create_task(asyncio.get_running_loop().sock_accept(listener))
    exiting = asyncio.create_task(start.wait())
    try:
        async with asyncio.timeout(_EXECUTOR_TIMEOUT_S):
            await asyncio.wait([accepting, exiting], return_when=asyncio.FIRST_COMPLETED)
            if start.returncode and not accepting.done():
                raise ExecutorFailed(f"tier1.executor.start exited with {start.returncode}")
            return (await accepting)[0]
    finally:
        accepting.cancel()
        exiting.cancel()
        await asyncio.wait([accepting, exiting])  # Until then the loop still watches the listener.


async def _stop(executor: Executor, folder: Path) -> None:
    process = await _run(executor.stop, folder)
    try:
        if status := await asyncio.wait_for(process.wait(), _EXECUTOR_TIMEOUT_S):
            log.error("tier1.executor.stop failed", container=folder.name, status=status)
    finally:
        kill(process)


async def _run(command: list[str], folder: Path) -> asyncio.subprocess.Process:
    words = [
        word.replace("{name}", folder.name).replace("{folder}", str(folder)) for word in command
    ]
    env = {name: os.environ[name] for name in _EXECUTOR_ENVIRONMENT if name in os.environ}
    return await asyncio.create_subprocess_exec(
        *words, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )
