"""The channel's end of root's socket. It tells a restart, which is waited out, from an outage."""

import asyncio

import structlog

from genie_agent.matrix.events import Report
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done, Refused

log = structlog.get_logger()

RESTART_S = 15.0
DISK_PAUSE_S = 2.0
DOWN = "down"


class RootLink:
    def __init__(self, client: Client) -> None:
        self._client = client
        # The latest call. One that root left unanswered goes on, and its end shows root's return.
        self._call: asyncio.Task[None] | None = None

    @property
    def is_down(self) -> bool:
        return self._call is not None and not self._call.done()

    async def call(self, report: Report, key: str) -> None:
        """Raises Refused, with the code DOWN while root is away or its disk is full."""
        if not self.is_down:
            self._call = call = asyncio.create_task(self._insist(report, key))
            call.add_done_callback(lambda _: call.cancelled() or call.exception())
            await asyncio.wait([call], timeout=RESTART_S)
            if call.done():
                return call.result()
            log.error("genie-root does not answer; messages will wait")
        raise Refused(DOWN, "genie-root does not answer")

    async def until_up(self) -> None:
        if self._call:
            await asyncio.wait([self._call])

    async def close(self) -> None:
        if self._call:
            self._call.cancel()
        await self.until_up()
        await self._client.close()

    async def _insist(self, report: Report, key: str) -> None:
        while True:
            try:
                await self._client.call(report, Done, key)
            except Refused as refusal:
                if refusal.code != "disk":
                    raise
                await asyncio.sleep(DISK_PAUSE_S)
            else:
                return
