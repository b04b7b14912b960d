"""Runs a program in a cell to its end, with bounded time and output."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE

from genie_agent.sandbox.cell import Cell, kill

_KEPT_AT_EACH_END = 256 * 1024
OUTPUT_MAX = 256 * 1024 * 1024


@dataclass(frozen=True)
class Finished:
    exit: int
    stdout: str
    stderr: str
    timed_out: bool


async def run(
    cell: Cell, command: Sequence[str], env: Mapping[str, str], timeout_s: float
) -> Finished:
    process = await cell.spawn(command, env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    timed_out = False

    def expire() -> None:
        nonlocal timed_out
        timed_out = process.returncode is None
        kill(process)

    async def both_ends(stream: asyncio.StreamReader | None) -> str:
        """Nix 2.8 puts the error before its trace, and later versions after it."""
        kept, total = bytearray(), 0
        while stream and (chunk := await stream.read(_KEPT_AT_EACH_END)):
            kept += chunk
            total += len(chunk)
            del kept[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
            if total > OUTPUT_MAX:
                kill(process)
        if total > len(kept):
            kept[_KEPT_AT_EACH_END:_KEPT_AT_EACH_END] = "\n[…]\n".encode()
        return kept.decode(errors="replace")

    deadline = asyncio.get_running_loop().call_later(timeout_s, expire)
    try:
        stdout, stderr = await asyncio.gather(both_ends(process.stdout), both_ends(process.stderr))
        status = await process.wait()
    finally:
        deadline.cancel()
        kill(process)
    return Finished(128 - status if status < 0 else status, stdout, stderr, timed_out)
