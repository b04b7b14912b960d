"""Screens untrusted text before an expert sees it: each piece by itself, and never twice."""

import asyncio
import hashlib

from genie_agent.root.history import History
from genie_agent.root.ledger.events import PieceScreened
from genie_agent.root.parts import Parts
from genie_agent.wire.results import Allow


async def all_allowed(parts: Parts, history: History, pieces: list[str]) -> bool:
    """Raises GuardUnavailable. A piece that would need cleaning counts as refused."""
    earlier = parts.ledger.read(history.thread_id, PieceScreened)
    verdicts = {each.event.digest: each.event.allowed for each in earlier}
    by_digest = {hashlib.sha256(piece.encode()).hexdigest(): piece for piece in pieces}
    # A verdict's deadline includes its queueing, so no more are asked for than the guard can take.
    slots = asyncio.Semaphore(
        parts.config.guard.model.max_concurrent if parts.config.guard.model else 1
    )

    async def screen(digest: str) -> None:
        async with slots:
            verdict = await parts.guard.screen_in(by_digest[digest], "web", history.sender)
        verdicts[digest] = isinstance(verdict, Allow)
        history.record(PieceScreened(digest, verdicts[digest]))

    calls = [asyncio.create_task(screen(digest)) for digest in by_digest.keys() - verdicts.keys()]
    try:
        await asyncio.gather(*calls)
    finally:
        for call in calls:
            call.cancel()
    return all(verdicts[digest] for digest in by_digest)
