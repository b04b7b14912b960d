"""Root's end of the guard's socket. It gives a verdict or raises; nothing passes by default."""

import asyncio
from functools import partial
from typing import Literal

import structlog
from pydantic import ValidationError

from genie_agent.root.posts.outages import GUARD, Down, Outages
from genie_agent.wire.client import Client, Reply
from genie_agent.wire.envelope import Body, Done, Refused
from genie_agent.wire.guard import Ping, ScreenedIn, ScreenedOut, ScreenIn, ScreenOut
from genie_agent.wire.results import Allow, Block, Pass, Reject, Rewrite

log = structlog.get_logger()


class GuardUnavailable(Exception):
    pass


class Guard:
    def __init__(self, client: Client, timeout_s: float, outages: Outages) -> None:
        self._outages = outages
        self._client = client
        self._timeout_s = timeout_s

    async def screen_in(
        self, text: str, source: Literal["message", "web"], lane: str
    ) -> Allow | Rewrite | Reject:
        return (await self._call(ScreenIn(text=text, source=source, lane=lane), ScreenedIn)).result

    async def screen_out(self, text: str, lane: str) -> Pass | Block:
        return (await self._call(ScreenOut(text=text, lane=lane), ScreenedOut)).result

    async def is_up(self) -> bool:
        try:
            await asyncio.wait_for(self._client.call_once(Ping(), Done), timeout=2)
        except (OSError, Refused):
            return False
        return True

    async def close(self) -> None:
        await self._client.close()

    async def _call(self, request: ScreenIn | ScreenOut, reply: type[Reply]) -> Reply:
        call, history = partial(self._try, request, reply), self._outages.at_work_for(request.lane)
        try:
            return await self._outages.outlast(GUARD, call, self._probe, history)
        except Down:
            raise GuardUnavailable from None

    async def _try(self, request: Body, reply: type[Reply]) -> Reply:
        try:
            async with asyncio.timeout(self._timeout_s):
                return await self._client.call_once(request, reply)
        except TimeoutError:
            if not await self.is_up():
                raise Down("genie-guard does not answer") from None
            cause = "no verdict came within guard.timeout_s"
        except OSError:  # Most often it is being restarted.
            raise Down("genie-guard cannot be reached", grace_s=self._timeout_s) from None
        except Refused as refusal:
            if refusal.code == "down":
                raise Down(str(refusal)) from None
            cause = str(refusal)
        except ValidationError:
            cause = "the request was invalid"
        log.warning("guard unavailable", request=request.kind, cause=cause)
        self._outages.suspect(GUARD, cause, self._probe)
        raise GuardUnavailable(cause)

    async def _probe(self) -> None:
        try:
            await self._try(ScreenOut(text="Hello.", lane="outage"), ScreenedOut)
        except GuardUnavailable as error:
            raise Down(str(error)) from None
