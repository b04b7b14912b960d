"""The real root and guard, run in the test's own event loop and reached over their sockets."""

import asyncio
import contextlib
import itertools

from genie_agent.cli.snapshot import pack_flake
from genie_agent.config.load import load
from genie_agent.guard.service import service as guard_service
from genie_agent.root.service import service as root_service
from genie_agent.wire import operator
from genie_agent.wire.client import Client

PATIENCE_S = 60


async def reached(held):
    assert await asyncio.to_thread(held.reached.wait, PATIENCE_S)


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found


class Daemons:
    def __init__(self, site):
        self.site = site
        self.parts = None
        self.client = Client(site.run_dir / "root.sock")
        self._keys = itertools.count()
        self._stack = contextlib.AsyncExitStack()

    async def start(self, with_guard=True, **changes):
        """Starts them, or restarts them with changed settings."""
        await self.stop()
        self.site.configure(**changes)
        config = load(str(self.site.config))
        config.runtime_dir.mkdir(exist_ok=True)
        if with_guard:
            await self._stack.enter_async_context(guard_service(config))
        self.parts = await self._stack.enter_async_context(root_service(config))

    async def stop(self):
        await self.client.close()
        await self._stack.aclose()

    async def submit(self, text="Why?", thread="t", sender=None, flake=None, key=None):
        if self.parts is None:
            await self.start()
        if flake and not isinstance(flake, dict):
            flake = pack_flake(str(flake), str(self.site.config))
        request = operator.Ask(thread=thread, text=text, speak_as=sender, flake=flake)
        key = key or f"key-{next(self._keys)}"
        return (await self.client.call(request, operator.Accepted, key)).position

    async def posts(self, thread="t", after=0):
        """Every post, once nothing is in flight."""
        posts, in_flight = [], True
        async with asyncio.timeout(PATIENCE_S):
            while in_flight:
                follow = operator.Follow(thread=thread, after=after)
                update = await self.client.call(follow, operator.Update)
                posts += [numbered.post for numbered in update.posts]
                after = max([after, *(numbered.position for numbered in update.posts)])
                in_flight = update.in_flight
        return posts

    async def ask(self, text="Why?", thread="t", **options):
        """The one post that the message gets."""
        (post,) = await self.posts(thread, await self.submit(text, thread, **options))
        return post

    async def events(self, kind, thread="t"):
        log = await self.client.call(operator.ReadLog(thread=thread), operator.Log)
        return [event for event in log.events if event["event"] == kind]

    def thread(self, id="t"):
        return self.parts.ledger.views.thread(id)
