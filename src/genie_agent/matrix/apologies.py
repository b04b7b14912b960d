"""Fixed notices for messages that never reach root, so that no question ends in silence."""

import contextlib
import time

import structlog

from genie_agent.matrix import layout
from genie_agent.matrix.api import MatrixError
from genie_agent.matrix.events import part
from genie_agent.matrix.posting import Poster
from genie_agent.matrix.rooms import Rooms
from genie_agent.matrix.state import ASIDE, State, digest
from genie_agent.matrix.timeline import Timeline
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import RoomMessage

log = structlog.get_logger()

UNDECRYPTABLE = (
    "I could not decrypt a message in this room, because its key did not reach me. If it was "
    "meant for me, please send it again."
)
MISSED = (
    "Some messages here reached me too late, or were too many to catch up on. If you are still "
    "waiting for an answer, please ask again."
)
UNREADABLE = (
    "I could not read a message in this room, and have left it out. If it was meant for me, "
    "please send it again as plain text."
)
DELAYED = (
    "A fault on my side keeps me from taking in this message. I will keep trying, and answer "
    "here if it passes. Asking again in other words may also work."
)
OUTAGE = (
    "I am out of order at the moment. I have kept your message, and will answer it here when I am "
    "back."
)
_TELL_AGAIN_S = 86400


class Apologies:
    def __init__(self, state: State, rooms: Rooms, timeline: Timeline, poster: Poster) -> None:
        self._state = state
        self._rooms = rooms
        self._timeline = timeline
        self._poster = poster

    async def to_room(self, room: str, words: str, event: str) -> None:
        """Once a day at most."""
        fact = f"told {room} {digest(words)}"
        if 0 <= time.time() - float(self._state.get(fact) or 0) < _TELL_AGAIN_S:
            return
        try:
            await self._poster.post(room, layout.pieces(words), ASIDE + digest(words, event))
        except (MatrixError, Refused) as error:
            log.warning("could not tell the room", room=room, error=str(error))
        else:
            self._state.set(fact, str(time.time()))

    async def for_lateness(self, message: RoomMessage) -> None:
        # A reply can name an event that never loads, which must not hold up the sync.
        with contextlib.suppress(MatrixError):
            if not await self._expects_answer(message):
                return
        await self.to_room(message.room.id, MISSED, message.line.event)

    async def for_delay(self, message: RoomMessage) -> None:
        """Once for each message."""
        await self._to_asker(message, DELAYED, message.line.event)

    async def for_outage(self, message: RoomMessage) -> None:
        """Once for each person in a room, however often they ask and the channel restarts."""
        if (outage := self._state.get("outage")) is None:
            self._state.set("outage", outage := message.line.event)
        asker = (message.room.id, message.line.sender, message.line.speaker or "")
        await self._to_asker(message, OUTAGE, outage, *asker)

    def outage_is_over(self) -> None:
        if self._state.get("outage"):
            self._state.set("outage", None)

    async def _to_asker(self, message: RoomMessage, words: str, *occasion: str) -> None:
        room, event = message.room.id, message.line.event
        try:
            if await self._expects_answer(message):
                root, name = message.thread_root or event, ASIDE + digest(words, *occasion)
                await self._poster.reply(room, root, event, layout.pieces(words), name)
        except (MatrixError, Refused) as error:
            log.warning("could not tell the asker", room=room, error=str(error))

    async def _expects_answer(self, message: RoomMessage) -> bool:
        """Root would know better. This goes by whether the bot is part of the conversation."""
        room = message.room
        if not self._rooms.admits(room, message.line.sender):
            return False
        if message.addressed:
            return True
        parent = await self._timeline.event(
            room.id, message.thread_root or message.replies_to or ""
        )
        thread = part(parent, "unsigned", "m.relations", "m.thread")
        is_own = parent is not None and parent["sender"] == self._rooms.user
        return is_own or bool(message.thread_root and thread.get("current_user_participated"))
