import asyncio
import base64
import contextlib

import pytest

from genie_agent.wire import expert
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done
from genie_agent.wire.server import is_own_user, listen
from support.daemons import until
from support.model import replies


class DispatcherEnd:
    """Plays one dispatcher's end of both sockets, so that a test decides when a reply comes."""

    def __init__(self, site, tier):
        self.client = Client(site.run_dir / f"expert-{tier}.sock")
        self.packages = []
        self.forgotten = []
        self.table = {expert.Escalate: self._escalate, expert.Forget: self._forget}

    async def _escalate(self, package, key):
        self.packages.append((key, package))
        return Done()

    async def _forget(self, request):
        self.forgotten.append(request.thread)
        return Done()

    async def package(self, count=1):
        """All that the expert can read of it."""
        await until(lambda: len(self.packages) >= count)
        await asyncio.sleep(0)
        _, package = self.packages[count - 1]
        files = (f"{f.path}: {base64.b64decode(f.base64).decode()}" for f in package.files)
        return "\n".join([package.text, *files])

    async def reply(self, text="The expert's words.", key=None, **fields):
        own_key, package = self.packages[-1] if key is None else key
        reply = expert.ExpertReply(thread=package.thread, text=text, **fields)
        await self.client.call(reply, Done, own_key)

    async def use(self, name, edits=(), **arguments):
        key, package = self.packages[-1]
        request = expert.UseExpertTool(
            thread=package.thread, escalation=key, name=name, arguments=arguments, edits=[*edits]
        )
        return (await self.client.call(request, expert.ExpertToolUsed)).text


@pytest.fixture
async def ends(genie, site, model):
    # An answer that cites nothing would go to the expert, however sure of itself.
    model.defaults["tier1"] = replies(evidence=[{"source": "question", "quote": "?"}])
    ends = {tier: DispatcherEnd(site, tier) for tier in ("public", "trusted")}
    await genie.start(experts={tier: {"token_file": site.secret(tier, "x")} for tier in ends})
    async with contextlib.AsyncExitStack() as stack:
        for tier, end in ends.items():
            path = site.run_dir / f"dispatcher-{tier}.sock"
            await stack.enter_async_context(listen(path, end.table, is_own_user))
            stack.push_async_callback(end.client.close)
        yield ends


@pytest.fixture
def public(ends):
    return ends["public"]


@pytest.fixture
def trusted(ends):
    return ends["trusted"]
