"""Carries the outbox to Matrix: each thread's posts in order, until each has arrived."""

import asyncio

import structlog

from genie_agent.config.schema import Config
from genie_agent.core import relayed
from genie_agent.core.text import code_span
from genie_agent.core.thread import Thread
from genie_agent.daemon.tasks import TasksByKey
from genie_agent.root.channels.matrix.link import RoomLink
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import CannotRecord, Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import notices, outbound
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import Deliver, Delivered, Style, TellOwner
from genie_agent.wire.post import Post

log = structlog.get_logger()

_POST_REFUSED = notices.declined(
    "The homeserver refused my post, perhaps by this room's rules. Please ask in other words."
)
_CALL_REFUSED = notices.plain("I could not reach my owner after all. Your call is in their inbox.")


class Delivery:
    def __init__(self, settings: Settings, ledger: Ledger, link: RoomLink) -> None:
        self._settings = settings
        self._ledger = ledger
        self._link = link
        self.tasks = TasksByKey(self._empty_outbox)
        for _, thread in ledger.views.undelivered():
            self.tasks.ensure(thread)

    async def close(self) -> None:
        await self.tasks.close()

    async def _empty_outbox(self, thread: str) -> None:
        ledger = self._ledger
        while waiting := [at for at, whose in ledger.views.undelivered() if whose == thread]:
            try:
                await self._deliver(ledger.at(waiting[0], Event))
            except CannotRecord:
                await asyncio.sleep(5)

    async def _deliver(self, record: Record[Event]) -> None:
        history, room_events = History(self._ledger, record.thread, record.turn), []
        try:
            if request := self._request(record):
                key = f"{record.thread}-{record.position}"
                room_events = (await self._link.insist(request, Delivered, key)).events
        except Refused as refusal:
            log.error("cannot deliver", cause=str(refusal))
            with self._ledger.transaction(durable=True):
                history.record(events.DeliveryRefused(record.position, refusal.code))
                self._tell_of_refusal(history, record, refusal)
        else:
            history.record(events.Delivered(record.position, room_events))

    def _tell_of_refusal(self, history: History, record: Record[Event], refusal: Refused) -> None:
        """Nobody is told when these words are refused in their turn, or that would never end."""
        if isinstance(record.event, events.OwnerCalled):
            outbound.record(history, _CALL_REFUSED, ends_turn=False)
        elif isinstance(record.event, events.Posted) and record.body.get("body") not in (
            _POST_REFUSED.body,
            _CALL_REFUSED.body,
        ):
            if refusal.code == "rejected":
                outbound.record(history, _POST_REFUSED, ends_turn=False)
            # Once for a thread, since a room that takes no post takes none of its later ones.
            if len(self._ledger.read(record.thread, events.DeliveryRefused)) == 1:
                words = f"A post in thread {code_span(record.thread)} was refused"
                told = events.OwnerTold(by_matrix=has_owner(self._settings.config))
                history.record(told, {"text": f"{words}: {code_span(str(refusal))}."})

    def _request(self, record: Record[Event]) -> Deliver | TellOwner | None:
        ledger, config = self._ledger, self._settings.config
        thread = ledger.views.thread(record.thread)
        if isinstance(record.event, events.OwnerTold):
            text = record.body.get("text")
            return TellOwner(text=text, room=thread.room, event=thread.anchor) if text else None
        cause = ledger.at(record.turn or 0, events.Arrival).event
        if isinstance(record.event, events.OwnerCalled):
            text = notices.owner_call(cause.sender, thread.id)
            return TellOwner(text=text, room=thread.room, event=cause.room_event)
        if not (record.body and thread.room and thread.anchor):
            return None
        post, style = Post(**record.body), style_for(config, thread, cause.sender)
        is_relayed = style == "bridged" and relayed.is_relayed(cause.sender)
        return Deliver(
            room=thread.room,
            thread_root=thread.anchor,
            in_reply_to=cause.room_event or thread.anchor,
            post=post,
            hint=_hint(config, thread, post, style),
            style=style,
            addressee=relayed.name_of(cause.sender) if is_relayed else None,
        )


def has_owner(config: Config) -> bool:
    """The default owner has no account."""
    return "owner_mxid" in config.model_fields_set


def style_for(config: Config, thread: Thread, sender: str) -> Style:
    if config.matrix and config.matrix.is_bridged(sender):
        return "bridged"
    return "thread" if thread.room_entry else "direct"


def _hint(config: Config, thread: Thread, post: Post, style: Style) -> str:
    """Offers only what would work here."""
    controls = []
    if post.kind in ("answer", "expert_review"):
        is_typed = style == "bridged"
        controls = ["!done", "!wrong"] if is_typed else ["✅ solved", "👎 wrong"]
        if thread.expert_tier in config.experts.by_tier:
            controls.append("!deeper" if is_typed else "🔍 ask the expert")
    controls += ["!evidence"] if post.evidence else []
    return " · ".join([*controls, "!help"]) if controls else ""
