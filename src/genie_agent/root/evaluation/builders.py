"""Remote builders for trusted evaluations. Root runs ssh; the jail gets only its two pipes."""

import asyncio
import codecs
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE

import structlog

from genie_agent.config.evaluation import Builder
from genie_agent.root.evaluation import nix
from genie_agent.sandbox import process_group
from genie_agent.sandbox.capture import JOBS, python_command
from genie_agent.sandbox.jail import Jail, kill
from genie_agent.sandbox.memory_file import memory_file
from genie_agent.sandbox.system import require_program

log = structlog.get_logger()

_SSH_FAILED = 255
_CAUSE_SIZE = 300
_CONNECTIONS = 16
_CHUNK = 256 * 1024


class Builders:
    def __init__(self, builders: Sequence[Builder]) -> None:
        self._builders = builders

    @contextlib.asynccontextmanager
    async def relayed(self, jail: Jail, *, wanted: bool) -> AsyncIterator[None]:
        """Lets Nix reach the builders from this jail, and from no other."""
        if not (wanted and self._builders):
            yield
            return
        relays: set[asyncio.Task[None]] = set()

        def accept(
            builder: Builder, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
        ) -> None:
            if sum(not relay.done() for relay in relays) < _CONNECTIONS:
                relays.add(asyncio.create_task(_relay(builder, reader, writer)))
            else:
                writer.close()

        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="genie-")))
            # Nix runs `ssh`, and finds this in its place.
            python, *flags, script = python_command(jail, JOBS / "ssh_relay.py")
            sockets = jail.expose(folder, "/builders")
            shell = jail.program("sh")
            (folder / "bin").mkdir()
            (folder / "bin/ssh").write_text(
                f'#!{shell}\nexec {python} {" ".join(flags)} {script} {sockets} "$@"\n'
            )
            (folder / "bin/ssh").chmod(0o700)
            jail.place(folder / "bin", f"{jail.tmp}/bin")
            for number, builder in enumerate(self._builders):
                name = nix.builder_name(number)
                server = await asyncio.start_unix_server(partial(accept, builder), folder / name)
                stack.callback(server.close)
            try:
                yield
            finally:
                for relay in relays:
                    relay.cancel()
                await asyncio.gather(*relays, return_exceptions=True)


async def _relay(
    builder: Builder, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """The remote command is root's choice, so the jail can build there and do nothing else."""
    options = [
        "BatchMode=yes",
        "IdentitiesOnly=yes",
        "StrictHostKeyChecking=yes",
        "ConnectTimeout=20",
    ]
    options += [f'UserKnownHostsFile="{builder.known_hosts}"'] if builder.known_hosts else []
    # ssh logs apart from its standard error, where a build's output could quote the asker.
    with (
        contextlib.closing(writer),
        _in_memory(_tidied(builder.key_file)) as key,
        _in_memory(b"") as ssh_log,
    ):
        ssh = await process_group.start(
            *(require_program("ssh"), "-F", "none", "-T", "-E", ssh_log),
            *("-i", str(key), "-p", str(builder.port)),
            *(f"-o{option}" for option in options),
            *("--", builder.host, "nix-store --serve --write"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env={},
        )
        assert ssh.stdin and ssh.stdout  # noqa: PT018
        try:
            pumps = _pump(reader, ssh.stdin), _pump(ssh.stdout, writer)
            await asyncio.gather(*pumps, _log_failure(builder, ssh, ssh_log))
        finally:
            kill(ssh)


def _tidied(key_file: Path) -> bytes:
    """ssh refuses a key with a BOM or stray white space, or without a final newline."""
    lines = key_file.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    return b"".join(line.strip() + b"\n" for line in lines)


@contextlib.contextmanager
def _in_memory(content: bytes) -> Iterator[Path]:
    """A file that ssh can open by name, since it closes the descriptors that it inherits."""
    with os.fdopen(memory_file("ssh"), "wb", buffering=0) as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(content)
        yield Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")


async def _log_failure(builder: Builder, ssh: asyncio.subprocess.Process, ssh_log: Path) -> None:
    if await ssh.wait() == _SSH_FAILED:
        cause = _last_line(ssh_log) or "the remote command broke off"
        log.warning("a builder cannot be used", builder=builder.host, cause=cause)


def _last_line(file: Path) -> str:
    return file.read_text(errors="replace").strip().rpartition("\n")[2][:_CAUSE_SIZE]


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(sink):
        while chunk := await source.read(_CHUNK):
            sink.write(chunk)
            await sink.drain()
