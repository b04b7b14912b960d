"""Runs a program in a jail to its end, with bounded time and output."""

import asyncio
import contextlib
import os
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import certifi

from genie_agent.sandbox.egress import Egress
from genie_agent.sandbox.jail import Jail, kill
from genie_agent.sandbox.system import PYTHON

_KEPT_AT_EACH_END = 256 * 1024
JOBS = Path(__file__).with_name("jobs")
_PROXIED = JOBS / "proxied.py"
_AUTHORITY_VARIABLES = (
    "NIX_SSL_CERT_FILE",
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)
OUTPUT_MAX = 256 * 1024 * 1024


@dataclass(frozen=True)
class Finished:
    exit: int
    stdout: str
    stderr: str
    timed_out: bool
    out_of_memory: bool = False
    # What the egress filter last refused.
    cut_off: str | None = None


async def run(
    jail: Jail,
    command: Sequence[str],
    env: Mapping[str, str],
    timeout_s: float,
    egress: Egress | None = None,
) -> Finished:
    """Without `egress`, the program has no network at all."""
    streams: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
    async with contextlib.AsyncExitStack() as stack:
        if egress:
            handover = await stack.enter_async_context(egress.serving())
            command, env = with_proxy(jail, handover, command, env)
            streams["pass_fds"] = [handover]
        finished = await _finish(await jail.spawn(command, env, **streams), timeout_s)
    cut_off = egress.last_refusal if egress else None
    return replace(finished, out_of_memory=jail.ran_out_of_memory, cut_off=cut_off)


def with_proxy(
    jail: Jail, handover: int, command: Sequence[str], env: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The command and environment that send all HTTP through the egress filter."""
    system = os.environ.get("NIX_SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
    authorities = jail.expose(Path(system or certifi.where()).resolve(), "/genie/authorities.pem")
    trust = dict.fromkeys(_AUTHORITY_VARIABLES, authorities)
    return [*python_command(jail, _PROXIED), str(handover), *command], {**env, **trust}


def python_command(jail: Jail, script: Path) -> list[str]:
    return [jail.program(PYTHON), "-I", "-S", "-B", jail.expose(script, f"/genie/{script.name}")]


async def _finish(process: asyncio.subprocess.Process, timeout_s: float) -> Finished:
    timed_out = False

    def expire() -> None:
        nonlocal timed_out
        timed_out = process.returncode is None
        kill(process)

    async def both_ends(stream: asyncio.StreamReader | None) -> str:
        """A cause may stand before a long trace, or after it."""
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
