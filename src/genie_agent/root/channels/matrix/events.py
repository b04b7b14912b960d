"""The channel's socket. Decides what each event in a room is to Genie."""

import secrets
from dataclasses import replace
from functools import partial
from typing import Any

from genie_agent.config.schema import Config
from genie_agent.core import relayed
from genie_agent.core.rules import MESSAGE_SIZE
from genie_agent.core.stand_ins import holds_stand_in
from genie_agent.core.text import printable
from genie_agent.core.thanks import is_thanks
from genie_agent.core.trust import TRUSTED
from genie_agent.root.channels.matrix.conversations import Conversations
from genie_agent.root.channels.matrix.slow_controls import SlowControls
from genie_agent.root.intake import crashes
from genie_agent.root.intake.admission import Admission
from genie_agent.root.intake.controls import control_named, read_control
from genie_agent.root.intake.incoming import Incoming, Place, sender_is_admitted
from genie_agent.root.ledger import erasure, events, waits
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import notices, outbound
from genie_agent.wire.envelope import Done
from genie_agent.wire.matrix import (
    ChatMessage,
    RoomDeletion,
    RoomEdit,
    RoomMessage,
    RoomReaction,
)
from genie_agent.wire.server import Table

_EDITS_PER_WINDOW = 30


def as_incoming(config: Config, line: ChatMessage, thread: str, place: Place) -> Incoming:
    extras: dict[str, Any] = {}
    if file := line.attachment:
        extras = {"attachment": file.name} | ({"is_image": True} if file.is_image else {})
    key, sender = f"matrix:{line.event}", _sender(config, line.sender, line.speaker)
    return Incoming("matrix", key, thread, sender, line.text, place, extras=extras)


def _sender(config: Config, account: str, speaker: str | None) -> str:
    if speaker is None:
        return account
    is_listed = config.matrix is not None and account in config.matrix.relays
    return relayed.speaker_id(account, speaker if is_listed else relayed.ANYONE)


class RoomEvents:
    def __init__(self, settings: Settings, ledger: Ledger, admission: Admission) -> None:
        self._settings = settings
        self._ledger = ledger
        self._views = ledger.views
        self._admission = admission
        self._conversations = Conversations(settings, ledger)
        self._slow_controls = SlowControls()
        self.table: Table = {
            RoomMessage: self._message,
            RoomEdit: self._edit,
            RoomReaction: self._reaction,
            RoomDeletion: self._deletion,
        }

    async def close(self) -> None:
        await self._slow_controls.close()

    async def _message(self, request: RoomMessage, _key: str) -> Done:
        room, line, config = request.room, request.line, self._settings.config
        control, sender = read_control(line.text), _sender(config, line.sender, line.speaker)
        thanks = control_named("thanks") if is_thanks(line.text) and not line.attachment else None
        known = self._conversations.thread_of(request, sender, control or thanks)
        if not (known or request.addressed):
            return Done()
        anchor = self._views.thread(known).anchor if known else request.thread_root
        place = Place(room.id, room.entry, anchor or line.event, line.event)
        thread = known or f"m{secrets.token_hex(5)}"
        before = (
            as_incoming(config, each, thread, replace(place, event=each.event, edit=each.edit))
            for each in request.before
            if not read_control(each.text)
        )
        message = replace(
            as_incoming(config, line, thread, place),
            before=tuple(before),
            reach_s=self._conversations.reach_s(request),
        )
        if not known or not self._views.thread(known).asked:
            # It may come in the middle of a conversation, which its turn will fetch.
            earlier = {
                "thread": request.thread_root,
                "event": request.thread_root or request.replies_to,
            }
            message.extras["refers_to"] = {what: event for what, event in earlier.items() if event}
        if control:
            await self._slow_controls.finish(
                message.thread, partial(self._admission.submit, message)
            )
            return Done()
        self._slow_controls.require_idle(message.thread)
        if not self._is_question(message, request.addressed):
            await self._overhear(message)
        elif thanks:
            await self._admission.controls.use(message, thanks)
        else:
            await self._admission.submit(message)
        return Done()

    async def _overhear(self, message: Incoming) -> None:
        with self._ledger.attempts.at(message.key) as crashed:
            if crashed < crashes.MOST_CRASHES:
                text = await self._admission.stored_text(message.text)
                self._admission.overhear(History(self._ledger, message.thread), message, text)

    def _is_question(self, message: Incoming, addressed: bool) -> bool:
        if addressed:
            return True
        profile = self._settings.config.profile(message.sender)
        if self._views.thread(message.thread).asker in profile.ids:
            return sender_is_admitted(self._settings.config, message)
        # The human who was called is talking to the asker, not to Genie.
        return profile.tier == TRUSTED and not self._views.open_waits(message.thread, waits.HUMAN)

    async def _reaction(self, request: RoomReaction, key: str) -> Done:
        target, control = (
            self._conversations.record_of(request.room, request.target),
            read_control(request.emoji),
        )
        if target and control and not request.emoji.startswith("!"):
            message = self._from_room(request, key, target)
            if self._views.position_of(message.key) is None:
                use = partial(
                    self._admission.controls.use, message, control, reaction_to=target.position
                )
                await self._slow_controls.finish(message.thread, use)
        return Done()

    async def _edit(self, request: RoomEdit, key: str) -> Done:
        if not self._conversations.record_of(request.room, request.target):
            return Done()
        with self._ledger.attempts.at(f"edit:{key}") as crashed:
            is_unreadable = crashed >= crashes.MOST_CRASHES
            stored = None if is_unreadable else await self._admission.stored_text(request.text)
            return await self._apply_edit(request, key, stored)

    async def _apply_edit(self, request: RoomEdit, key: str, stored: str | None) -> Done:
        """`stored` is the new text as it would be kept, unless that cannot be had."""
        target = self._conversations.record_of(request.room, request.target)
        if not (target and isinstance(target.event, events.Arrival)):
            return Done()
        message = self._from_room(request, key, target, request.text)
        author = target.event.sender
        if relayed.account_of(author) != request.sender or self._views.position_of(message.key):
            return Done()
        # An edit can make a line a relayed one, and never the reverse.
        speaker = _sender(self._settings.config, request.sender, request.speaker)
        message = replace(message, sender=author if relayed.is_relayed(author) else speaker)
        if isinstance(target.event, events.MessageDeclined) and target.event.rule == MESSAGE_SIZE:
            if stored is not None:  # They have shortened it, as they were told.
                await self._admission.submit(message)
        elif isinstance(target.event, events.MessageReceived) and self._has_text(target):
            self._replace_text(target, message, stored)
        return Done()

    def _replace_text(self, target: Record[Event], edit: Incoming, stored: str | None) -> None:
        text = printable(edit.text)
        profile, limits = self._settings.config.profile(edit.sender), self._settings.config.limits
        history = History(self._ledger, target.thread, target.position)
        edits = self._views.count_from(profile.ids, "edit", self._settings.window_start())
        with self._ledger.transaction(durable=True):
            if (
                stored is None
                or profile.blocked
                or edits >= _EDITS_PER_WINDOW
                or len(text.encode()) > limits.message_size
            ):
                # The new text cannot be taken, but the old one has been withdrawn all the same.
                if self._delete(target) and not profile.blocked:
                    outbound.record(history, notices.EDIT_DECLINED)
                return
            erasure.erase_traces(history, target, with_replies=False)
            erasure.erase_copies(self._ledger, edit.room_event or "")
            self._ledger.rewrite(target, {**target.body, "text": stored})
            history.enter(
                events.MessageEdited(edit.key, edit.sender, None, target.position, profile.tier)
            )
            was_told = holds_stand_in(target.body.get("text", "").encode())
            if stored != text and not was_told:
                outbound.record(history, notices.REVOKE, ends_turn=False)

    async def _deletion(self, request: RoomDeletion, _key: str) -> Done:
        erasure.erase_copies(self._ledger, request.target)
        target = self._conversations.record_of(request.room, request.target)
        if target and getattr(target.event, "room_edit", None) == request.target:
            target = None if self._edited(target, after=target.position) else target
        elif not target and (worded := self._worded_by(request)):
            erasure.erase_copies(self._ledger, worded.event.room_event or "")
            target = worded
        if target and self._has_text(target):
            self._delete(target)
        return Done()

    def _worded_by(self, request: RoomDeletion) -> Record[events.Arrival] | None:
        """The message whose present text is the deleted edit's. Its earlier text is long gone."""
        ledger, position = self._ledger, self._views.position_of(f"matrix:{request.target}")
        edit = ledger.at(position, events.Arrival) if position else None
        if not edit or self._views.thread(edit.thread).room != request.room.id:
            return None
        match edit.event:
            case events.MessageEdited(message=message):
                pass
            case events.MessageReceived():  # The edit shortened a message that was too long.
                message = edit.position
            case _:
                return None
        worded = ledger.at(message, events.Arrival)
        return None if self._edited(worded, after=edit.position) else worded

    def _edited(self, message: Record[Event], after: int) -> bool:
        later = self._ledger.read(message.thread, events.MessageEdited, after=after)
        return any(each.event.message == message.position for each in later)

    def _has_text(self, target: Record[Event]) -> bool:
        return bool(target.body or self._views.archive_states.of(target.thread).collected_at)

    def _delete(self, target: Record[Event]) -> bool:
        """Returns whether that cancelled a question."""
        history = History(self._ledger, target.thread, target.position)
        with history.ledger.transaction(durable=True):
            history.ledger.erase([target])
            erasure.erase_traces(history, target, with_replies=True)
            history.record(events.MessageDeleted())
            if unanswered := target.position in self._views.pending(target.thread):
                history.record(events.TurnCancelled())
        return unanswered

    def _from_room(
        self, request: RoomEdit | RoomReaction, key: str, target: Record[Event], text: str = ""
    ) -> Incoming:
        anchor = self._views.thread(target.thread).anchor or ""
        place = Place(request.room.id, request.room.entry, anchor, request.target)
        return Incoming("matrix", f"matrix:{key}", target.thread, request.sender, text, place)
