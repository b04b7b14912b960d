"""During a long turn, one line in the room says what Genie is doing."""

import asyncio
import contextlib

from genie_agent.daemon.tasks import TasksByKey
from genie_agent.root.channels.matrix.delivery import style_for
from genie_agent.root.channels.matrix.link import RoomLink
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Record
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.activity import Activity
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.matrix import ShowProgress

# The post and its edits, before the edit that ends it. Each waits twice as long as the last.
_STEPS = 4
_PATIENCE_S = 10


class Progress:
    def __init__(
        self, settings: Settings, ledger: Ledger, link: RoomLink, activity: Activity
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._link = link
        self._activity = activity
        self._tasks = TasksByKey(self._follow_turns)
        for thread in ledger.views.pending_by_thread():
            self.follow(thread)

    async def close(self) -> None:
        await self._tasks.close()

    def follow(self, thread: str) -> None:
        if self._ledger.views.thread(thread).room:
            self._tasks.ensure(thread)

    async def _follow_turns(self, thread: str) -> None:
        while pending := self._ledger.views.pending(thread):
            await self._follow(self._ledger.at(pending[0], events.Arrival))

    async def _follow(self, turn: Record[events.Arrival]) -> None:
        matrix, clock, activity = self._settings.config.matrix, self._ledger.clock, self._activity
        pause_s = matrix.progress_after_s if matrix else 0
        due, step, shown = clock() + pause_s, 0, ""
        while turn.position in self._ledger.views.pending(turn.thread):
            doing, wait_s = activity.progress(turn.thread), due - clock()
            if wait_s <= 0 and doing not in ("", shown) and step < _STEPS:
                await self._show(turn, f"⏳ {doing}…", step)
                due, step, shown = clock() + pause_s * 2**step, step + 1, doing
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait_s if wait_s > 0 else None):
                    await activity.next_change(turn.thread)
        # The line may also be from before a restart.
        if (took_s := clock() - turn.at) >= pause_s:
            await self._show(turn, f"Finished after {took_s:.0f} s.", _STEPS)

    async def _show(self, turn: Record[events.Arrival], text: str, step: int) -> None:
        thread = self._ledger.views.thread(turn.thread)
        style = style_for(self._settings.config, thread, turn.event.sender)
        # A network without edits would get each as a new line.
        if style == "bridged" or not (thread.room and thread.anchor and turn.event.room_event):
            return
        place = {"thread_root": thread.anchor, "in_reply_to": turn.event.room_event}
        request = ShowProgress(room=thread.room, style=style, text=text, step=step, **place)
        with contextlib.suppress(Refused, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                await self._link.insist(request, Done, f"{thread.id}-{turn.position}")
