"""Everything that the bot puts in a room."""

import asyncio
from functools import partial
from html import escape

import structlog
from nio.api import Api

from genie_agent.core.linear import run_linear
from genie_agent.matrix import layout
from genie_agent.matrix.api import NO_TOKEN, Homeserver, Json, MatrixError, path
from genie_agent.matrix.encryption import Encryption
from genie_agent.matrix.events import ENCRYPTED, MESSAGE, part
from genie_agent.matrix.rooms import Rooms
from genie_agent.matrix.state import TRANSACTION_FIELD, State, digest
from genie_agent.matrix.timeline import Timeline, TooLong
from genie_agent.readers.runner import Readers
from genie_agent.wire.envelope import Done
from genie_agent.wire.matrix import Deliver, Delivered, MarkSeen, SetTyping, TellOwner

_TYPING_MS = 30_000
_CLOCK_SKEW_S = 3600

log = structlog.get_logger()


class Poster:
    def __init__(
        self,
        server: Homeserver,
        state: State,
        rooms: Rooms,
        encryption: Encryption,
        timeline: Timeline,
        readers: Readers,
        owner: str,
    ) -> None:
        self._server = server
        self._state = state
        self._rooms = rooms
        self._encryption = encryption
        self._timeline = timeline
        self._readers = readers
        self._owner = owner
        self._opening = asyncio.Lock()

    async def deliver(self, request: Deliver, key: str) -> Delivered:
        split = partial(layout.post_pieces, request.post, request.hint)
        pieces = await run_linear(len(request.post.text), split)
        name = digest("deliver", request.room, key)
        room, event = request.room, request.in_reply_to
        try:
            delivered = await self.reply(room, request.thread_root, event, pieces, name)
        except MatrixError as error:
            # An upgrade closes the old room to posts.
            new = (await self._rooms.require(room)).replacement
            if error.status != 403 or error.passing or new not in self._rooms.joined:
                raise
            delivered = await self.post(new, [*pieces, self._link(room, event)], name)
        log.info("delivered", kind=request.post.kind, room=request.room)
        return delivered

    async def tell_owner(self, request: TellOwner, key: str) -> Delivered:
        await self._rooms.ready()
        async with self._opening:
            room = await self._rooms.direct_chat(self._owner)
            if room is None:
                can_read = await self._encryption.can_write_to(self._owner)
                room = await self._rooms.open_direct_chat(self._owner, encrypted=can_read)
        pieces = layout.pieces(request.text)
        if request.room and request.event:
            pieces.append(self._link(request.room, request.event))
        return await self.post(room, pieces, digest("tell_owner", key))

    async def mark_seen(self, request: MarkSeen) -> Done:
        await self._rooms.require(request.room)
        relation = {"rel_type": "m.annotation", "event_id": request.event, "key": request.emoji}
        # Clients leave reactions unencrypted too, since the server counts them.
        content, transaction = (
            {"m.relates_to": relation},
            digest("seen", request.event, request.emoji),
        )
        await self._server.call(
            Api.room_send(NO_TOKEN, request.room, "m.reaction", content, transaction)
        )
        return Done()

    async def set_typing(self, request: SetTyping) -> Done:
        me = (await self._rooms.require(request.room)).me
        await self._server.call(
            Api.room_typing(NO_TOKEN, request.room, me.id, request.typing, _TYPING_MS)
        )
        return Done()

    async def reply(
        self, room: str, root: str, event: str, pieces: list[layout.Piece], name: str
    ) -> Delivered:
        """In the thread of `root`, or as a plain reply where that cannot have a thread."""
        plain = {"m.in_reply_to": {"event_id": event}}
        threaded = plain | {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
        try:
            return await self.post(room, pieces, name, threaded)
        except MatrixError as error:
            if error.status != 400 or error.passing:
                raise
        return await self.post(room, pieces, name, plain)

    async def post(
        self, room: str, pieces: list[layout.Piece], name: str, relation: Json | None = None
    ) -> Delivered:
        """Once for each `name`, however often it is called."""
        if twin := self._state.lost_twin(name, part(relation, "m.in_reply_to").get("event_id")):
            return Delivered(events=twin)
        name = self._state.unused_name(name)
        related = {"m.relates_to": relation} if relation else {}
        numbered = enumerate(await layout.contents(pieces, self._readers))
        sent = [await self._send(room, content | related, f"{name}.{n}") for n, content in numbered]
        return Delivered(events=sent)

    def _link(self, room: str, event: str) -> layout.Piece:
        # A room's id does not say how to reach it, but the bot's server is in it.
        via = self._rooms.user.partition(":")[2]
        url = path("https://matrix.to/#/{}/{}?via={}", room, event, via)
        return layout.fixed(url, f'<p><a href="{escape(url)}">Open the thread</a></p>')

    async def _send(self, room: str, content: Json, transaction: str) -> str:
        event, first_tried = self._state.sent(transaction) or (None, None)
        if event:
            return event
        joined = await self._rooms.require(room)
        if first_tried is None:
            self._state.add_sent(transaction, None)
        elif event := await self._find(room, transaction, first_tried):
            self._state.add_sent(transaction, event)
            return event
        kind = MESSAGE
        if (rules := joined.encryption) is not None:
            members = await self._rooms.members(room)
            kind, content = ENCRYPTED, await self._encryption.encrypt(room, members, rules, content)
        content = content | {TRANSACTION_FIELD: transaction}
        sent = await self._server.call(Api.room_send(NO_TOKEN, room, kind, content, transaction))
        self._state.add_sent(transaction, event := str(sent["event_id"]))
        return event

    async def _find(self, room: str, transaction: str, since: float) -> str | None:
        """Whether an unconfirmed attempt arrived.

        Its transaction id is not enough: that holds for one device, and servers forget it.
        """
        try:
            async for event in self._timeline.backwards(room, senders=[self._rooms.user]):
                if event["origin_server_ts"] < (since - _CLOCK_SKEW_S) * 1000:
                    break
                is_own = event["sender"] == self._rooms.user
                if is_own and part(event, "content").get(TRANSACTION_FIELD) == transaction:
                    return str(event["event_id"])
        except (MatrixError, TooLong) as error:
            if isinstance(error, MatrixError) and error.passing:
                raise
        return None
