"""The one way in. Every channel's messages are judged, stored and acknowledged here."""

import asyncio
from dataclasses import dataclass
from typing import Any

import structlog

from genie_agent.core import rules
from genie_agent.core.text import printable
from genie_agent.core.thread import Channel
from genie_agent.core.trust import Tier
from genie_agent.root import notices, outbound
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.parts import Parts
from genie_agent.root.scheduler import Scheduler
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import Flake

log = structlog.get_logger()


@dataclass(frozen=True)
class Incoming:
    channel: Channel
    key: str
    thread: str
    sender: str
    text: str
    # The owner typed it at the terminal, speaking as nobody else.
    console: bool = False
    flake: Flake | None = None


class Inbound:
    def __init__(self, parts: Parts, scheduler: Scheduler) -> None:
        self._parts = parts
        self._scheduler = scheduler

    async def submit(self, message: Incoming) -> int:
        """Returns the message's position once it is safely stored. A repeat changes nothing."""
        body: dict[str, Any] = {"text": printable(message.text)}
        if message.flake and self._position(message) is None:
            body |= await self._store_files(message.thread, message.flake)
        # Nothing below waits, so no other message can come between the checks and the record.
        if (position := self._position(message)) is not None:
            return position
        views = self._parts.ledger.views
        before = views.find_thread(message.thread)
        with self._parts.ledger.transaction(durable=True):
            history = self._record(message, body)
            fell = before is not None and history.thread.fell_at != before.fell_at
            if fell:
                history.record(events.ThreadFell())
        log.info("received", thread=message.thread, tier=history.thread.tier, fell=fell)
        if fell:
            self._scheduler.restart(message.thread)
        else:
            self._scheduler.wake(message.thread)
        return history.turn or 0

    def _position(self, message: Incoming) -> int | None:
        views = self._parts.ledger.views
        thread = views.find_thread(message.thread)
        if thread and thread.channel != message.channel:
            raise Refused("wrong_channel", f"thread {thread.id} belongs to {thread.channel}")
        return views.position_of(f"{message.channel}:{message.key}")

    async def _store_files(self, thread: str, flake: Flake) -> dict[str, Any]:
        parts, most = self._parts, self._parts.config.limits.worktrees
        names = (
            History(parts.ledger, thread).trees() if parts.ledger.views.find_thread(thread) else {}
        )
        if len({*names, flake.source.name}) > most:
            raise Refused("too_large", f"a thread holds {most} flakes at most (`limits.worktrees`)")
        self._scheduler.arriving.append(thread)
        try:
            tree = await asyncio.to_thread(parts.trees.unpack, thread, flake.source)
        finally:
            self._scheduler.arriving.remove(thread)
        return {"tree": vars(tree), "attribute": flake.attribute}

    def _record(self, message: Incoming, body: dict[str, Any]) -> History:
        ledger, tier = self._parts.ledger, self._tier(message.sender)
        history, key = History(ledger, message.thread), f"{message.channel}:{message.key}"
        if not ledger.views.find_thread(message.thread):
            opened = events.ThreadOpened(message.channel, message.sender, tier, message.console)
            history.record(opened)
        verdict = history.decide(rules.INBOUND, self._facts(message))
        if verdict.allowed:
            received = events.MessageReceived(key, message.sender, tier, message.console)
            history.turn = history.record(received, body).position
        else:
            history.turn = history.record(events.MessageDeclined(key, message.sender)).position
            outbound.notify(self._parts, history, notices.declined(verdict.reason))
        return history

    def _tier(self, sender: str) -> Tier:
        return self._parts.config.profile(sender).tier

    def _facts(self, message: Incoming) -> rules.Inbound:
        limits, queued = self._parts.config.limits, self._parts.ledger.views.pending(message.thread)
        return rules.Inbound(
            size=rules.Use(len(message.text.encode()), limits.message_size),
            queued=rules.Use(len(queued), limits.queued_messages),
            active_threads=rules.Use(len(self._scheduler), limits.active_threads),
        )
