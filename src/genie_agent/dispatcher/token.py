"""The tier's token, which this process passes on and never reads."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from genie_agent.sandbox.system import PYTHON

_LAUNCHER = Path(__file__).with_name("jobs") / "launcher.py"


class BadToken(Exception):
    """The message names the file and the remedy."""


class TokenPipe(NamedTuple):
    descriptor: int
    # The variable that tells Claude Code of it.
    variable: str


@contextlib.asynccontextmanager
async def token_pipe(file: Path) -> AsyncIterator[TokenPipe]:
    """A pipe that holds the token. It has no writer left, so the first reader empties it."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb"):
            launcher = await asyncio.create_subprocess_exec(
                *(PYTHON, "-I", "-S", "-B", _LAUNCHER, file),
                env={},
                stdin=DEVNULL,
                stdout=writing,
                stderr=PIPE,
            )
        _, said = await launcher.communicate()
        if launcher.returncode:
            raise BadToken(said.decode(errors="replace").strip())
        kind = "API_KEY" if said.endswith(b"key") else "OAUTH_TOKEN"
        yield TokenPipe(reading, f"CLAUDE_CODE_{kind}_FILE_DESCRIPTOR")


def edition(file: Path) -> str:
    """Changes when the file is saved anew."""
    try:
        return str(file.stat().st_mtime_ns)
    except OSError:
        return "missing"
