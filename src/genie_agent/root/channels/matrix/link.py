"""Root's end of genie-matrix's socket."""

import asyncio
from pathlib import Path

from genie_agent.net.backoff import pauses
from genie_agent.wire.client import Client, Reply
from genie_agent.wire.envelope import Body, Refused


class RoomLink:
    def __init__(self, socket: Path) -> None:
        self._client = Client(socket)

    async def insist(self, request: Body, reply: type[Reply], key: str | None = None) -> Reply:
        """Repeats the request for as long as it fails for a passing reason."""
        waits = pauses(0.2, 30)
        while True:
            try:
                return await self._client.call(request, reply, key)
            except Refused as refusal:
                if refusal.code not in ("retry", "internal"):
                    raise
            await asyncio.sleep(next(waits))

    async def ask(self, request: Body, reply: type[Reply], patience_s: float = 60) -> Reply:
        """Raises Refused if no reply can be had in time."""
        try:
            async with asyncio.timeout(patience_s):
                return await self.insist(request, reply)
        except TimeoutError:
            raise Refused("unavailable", "Matrix did not answer in time.") from None

    async def close(self) -> None:
        await self._client.close()
