"""Calls a reader in a jailed child, with a deadline and a memory limit."""

import asyncio
import json
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any, BinaryIO, TypeVar, cast

from genie_agent.config.values import GIB, MIB
from genie_agent.core.errors import Refused
from genie_agent.core.slots import FairSlots
from genie_agent.readers import child
from genie_agent.sandbox.host import Sandbox
from genie_agent.sandbox.jail import Jail, Limits, kill
from genie_agent.sandbox.memory_file import memory_file
from genie_agent.sandbox.system import PYTHON

Result = TypeVar("Result")

_AT_ONCE = 4
_PIECE = 256 * 1024
_START = "import sys; sys.path += sys.argv[1:]; from genie_agent.readers.child import main; main()"
# Python exits with a status of its own. These are Rust's and C++'s last words.
_NO_MEMORY = (b"memory allocation of", b"bad_alloc")


@dataclass(frozen=True)
class Bounds:
    seconds: float = 10
    memory: int = 512 * MIB
    # Of the result, which the daemon has to parse.
    output: int = 4 * MIB


@dataclass(frozen=True)
class Writable:
    path: Path


@dataclass(frozen=True)
class Program:
    name: str


@dataclass(frozen=True)
class Opened:
    descriptor: int


class Readers:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._slots = FairSlots(_AT_ONCE, share=_AT_ONCE // 2)

    async def run(
        self,
        reader: Callable[..., Result],
        *arguments: object,
        doing: str,
        sender: str = "",
        bounds: Bounds = Bounds(),
    ) -> Result:
        """What `reader(*arguments)` returns: bytes, or anything that JSON can carry.

        `reader` is a function at the top of its module, and the arguments are pickled. A
        Path (read-only), Writable or Program among them is shown to the child, and arrives as a
        string. An Opened arrives as a descriptor. Raises the reader's own Refused, or one that
        begins with `doing`, such as "Reading the page", and names the bound that was passed.
        """
        processes = 64 if any(isinstance(each, Program) for each in arguments) else 1
        async with self._slots.hold(sender):
            with self._sandbox.jail(Limits(bounds.memory, GIB, processes)) as jail:
                shown = [_show(jail, each, f"/read/{n}") for n, each in enumerate(arguments)]
                command = [jail.program(PYTHON), "-I", "-S", "-B", "-X", "utf8", "-c", _START]
                command += await asyncio.to_thread(_import_path, jail, reader)
                opened = [each.descriptor for each in arguments if isinstance(each, Opened)]
                with await asyncio.to_thread(_pickled, (reader, shown)) as call:
                    process = await jail.spawn(
                        command, {}, stdin=call, stdout=PIPE, stderr=PIPE, pass_fds=opened
                    )
                output, errors = await _collect(process, doing, bounds)
                status, killed = process.returncode, jail.ran_out_of_memory
        if status == 0:
            return cast(Result, _result(output))
        if killed or status == child.OUT_OF_MEMORY or any(sign in errors for sign in _NO_MEMORY):
            raise Refused("too_large", f"{doing} takes over {bounds.memory // MIB} MiB of memory.")
        # Only the exception's name: its message may quote what was read.
        cause = errors.strip().rpartition(b"\n")[2].partition(b":")[0].decode(errors="replace")
        named = cause if cause.replace(".", "_").isidentifier() else f"status {status}"
        raise Refused("unreadable", f"{doing} failed ({named[:80]}).")


def _show(jail: Jail, argument: object, at: str) -> object:
    match argument:
        case Path():
            return jail.expose(argument, at)
        case Writable(path):
            return jail.expose(path, at, writable=True)
        case Program(name):
            return jail.program(name)
        case Opened(descriptor):
            return descriptor
    return argument


def _import_path(jail: Jail, reader: Callable[..., object]) -> Sequence[str]:
    """Our package, the reader's and the libraries, but nothing that merely lies beside them."""
    folders = []
    for name in sorted({"genie_agent", reader.__module__.partition(".")[0]}):
        package = Path(str(sys.modules[name].__file__)).parent
        folders.append(os.path.dirname(jail.expose(package, f"/genie/{name}")))
    for entry in dict.fromkeys(sys.path):
        if entry.endswith(("/site-packages", "/dist-packages")) and os.path.isdir(entry):
            folders.append(jail.packages(Path(entry)))
    return folders


def _pickled(call: object) -> BinaryIO:
    """Written piece by piece, a large call is never a second copy in the daemon's memory."""
    file = os.fdopen(memory_file("call"), "w+b")
    pickle.dump(call, file)
    file.seek(0)
    return file


async def _collect(
    process: asyncio.subprocess.Process, doing: str, bounds: Bounds
) -> tuple[bytes, bytes]:
    async def receive(stream: asyncio.StreamReader | None) -> bytes:
        received = bytearray()
        while stream and (piece := await stream.read(_PIECE)):
            if len(received) <= bounds.output:
                received += piece
            if len(received) > bounds.output:
                kill(process)
        return bytes(received)

    work = asyncio.gather(receive(process.stdout), receive(process.stderr), process.wait())
    try:
        in_time, _ = await asyncio.wait([work], timeout=bounds.seconds)
    finally:
        kill(process)
        output, errors, _ = await work
    if not in_time:
        raise Refused("timeout", f"{doing} takes over {bounds.seconds:g} seconds.")
    if len(output) > bounds.output:
        raise Refused("too_large", f"{doing} yields over {bounds.output:,} bytes.")
    return output, errors


def _result(output: bytes) -> Any:
    kind, body = output[:1], output[1:]
    if kind == child.REFUSAL:
        raise Refused(*json.loads(body))
    return body if kind == child.BYTES else json.loads(body)
