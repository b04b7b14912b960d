"""Keeps linear work on long text off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

# The worst text of this length costs the redactor some 15 ms.
_SHORT = 4096


async def run_linear(length: int, work: Callable[[], Result]) -> Result:
    """Short text is not handed over, so that it never waits for a free thread."""
    return work() if length <= _SHORT else await asyncio.to_thread(work)
