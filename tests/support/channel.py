"""The real genie-matrix in the test's own event loop, with a recording stand-in for root."""

import asyncio
import contextlib

from genie_agent.config.load import load
from genie_agent.matrix.service import service
from genie_agent.wire import matrix as wire
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.post import Post
from genie_agent.wire.server import is_own_user, listen
from support.daemons import PATIENCE_S, until


class Channel:
    def __init__(self, site):
        self.site = site
        self.heard = []
        self.refused = []
        # Gives the code with which root refuses a report, if it does.
        self.refusal = lambda _report: None
        self.acknowledging = asyncio.Event()
        self.acknowledging.set()
        self._client = Client(site.run_dir / "matrix.sock")
        self._task = None

    async def start(self, *rooms, joined=None):
        """Starts or restarts it, and waits until it serves `joined` rooms: by default, all."""
        await self.stop()
        if rooms:
            self.site.configure(matrix={"rooms": list(rooms)})
        config = load(str(self.site.config))
        config.runtime_dir.mkdir(exist_ok=True)
        self._task = asyncio.create_task(self._run(config))
        await self.until_health(rooms=len(config.matrix.rooms) if joined is None else joined)

    async def stop(self):
        await self._client.close()
        if task := self._task:
            self._task = None
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

    async def until_health(self, **wanted):
        wanted = {"syncing": True} | wanted
        async with asyncio.timeout(PATIENCE_S):
            while True:
                assert not self._task.done(), self._task.result()
                with contextlib.suppress(OSError):
                    health = await self._client.call_once(wire.ReadHealth(), wire.Health)
                    if wanted.items() <= dict(health).items():
                        return
                await asyncio.sleep(0.01)

    async def until_crashed(self):
        await until(self._task.done)
        assert self._task.exception()
        self._task = None

    async def until_heard(self, event):
        return (await until(lambda: [report for key, report in self.heard if key == event]))[0]

    @property
    def texts(self):
        return [report.line.text for _, report in self.heard if report.kind == "room_message"]

    async def call(self, request, reply=Done, key=None):
        return await self._client.call(request, reply, key)

    async def deliver(self, room, root, body="An answer.", key="key"):
        post = Post(kind="answer", body=body)
        request = wire.Deliver(room=room, thread_root=root, in_reply_to=root, post=post)
        return (await self.call(request, wire.Delivered, key)).events

    async def read(self, room, what, event=None, limit=20, reader="@asker:localhost"):
        request = wire.ReadRoom(room=room, reader=reader, what=what, event=event, limit=limit)
        return [line.text for line in (await self.call(request, wire.RoomLines)).lines]

    async def _run(self, config):
        kinds = (wire.RoomMessage, wire.RoomEdit, wire.RoomReaction, wire.RoomDeletion)
        table = dict.fromkeys(kinds, self._hear)
        async with listen(config.channel_socket, table, is_own_user), service(config):
            await asyncio.Future()

    async def _hear(self, report, key):
        if code := self.refusal(report):
            self.refused.append(key)
            raise Refused(code, "as the test asked")
        self.heard.append((key, report))
        await self.acknowledging.wait()
        return Done()
