"""Everything that the bot puts in a room."""

import asyncio
from html import escape

import structlog

from genie_agent.matrix import layout
from genie_agent.matrix.api import Homeserver, Json, path
from genie_agent.matrix.encryption import ENCRYPTED, Encryption
from genie_agent.matrix.rooms import Rooms
from genie_agent.matrix.state import State, digest
from genie_agent.wire.envelope import Done
from genie_agent.wire.matrix import Deliver, Delivered, MarkSeen, SetTyping, TellOwner

_TYPING_MS = 30_000

log = structlog.get_logger()


class Poster:
    def __init__(
        self, server: Homeserver, state: State, rooms: Rooms, encryption: Encryption, owner: str
    ) -> None:
        self._server = server
        self._state = state
        self._rooms = rooms
        self._encryption = encryption
        self._owner = owner
        self._opening = asyncio.Lock()

    async def deliver(self, request: Deliver, key: str) -> Delivered:
        relation = {
            "rel_type": "m.thread",
            "event_id": request.thread_root,
            "is_falling_back": True,
            "m.in_reply_to": {"event_id": request.in_reply_to},
        }
        contents = layout.post_contents(request.post, request.hint)
        threaded = [content | {"m.relates_to": relation} for content in contents]
        delivered = await self.post(request.room, threaded, digest("deliver", request.room, key))
        log.info("delivered", kind=request.post.kind, room=request.room)
        return delivered

    async def tell_owner(self, request: TellOwner, key: str) -> Delivered:
        await self._rooms.ready()
        async with self._opening:
            room = await self._rooms.direct_chat(self._owner)
            if room is None:
                can_read = self._encryption.usable and await self._encryption.devices([self._owner])
                room = await self._rooms.open_direct_chat(self._owner, encrypted=bool(can_read))
        pieces = [*layout.prose(request.text)]
        if request.room and request.event:
            url = path("https://matrix.to/#/{}/{}", request.room, request.event)
            pieces.append(layout.Piece(url, f'<p><a href="{escape(url)}">Open the thread</a></p>'))
        return await self.post(room, layout.contents(pieces), digest("tell_owner", key))

    async def mark_seen(self, request: MarkSeen) -> Done:
        await self._rooms.require(request.room)
        relation = {"rel_type": "m.annotation", "event_id": request.event, "key": "👀"}
        # Clients leave reactions unencrypted too, since the server counts them.
        where = path("v3/rooms/{}/send/m.reaction/{}", request.room, digest("seen", request.event))
        await self._server.call("PUT", where, {"m.relates_to": relation})
        return Done()

    async def set_typing(self, request: SetTyping) -> Done:
        me = (await self._rooms.require(request.room)).me
        body = {"typing": True, "timeout": _TYPING_MS} if request.typing else {"typing": False}
        await self._server.call("PUT", path("v3/rooms/{}/typing/{}", request.room, me.id), body)
        return Done()

    async def post(self, room: str, contents: list[Json], name: str) -> Delivered:
        """Once for each `name`, however often it is called."""
        numbered = enumerate(contents)
        return Delivered(events=[await self._send(room, c, f"{name}.{n}") for n, c in numbered])

    async def _send(self, room: str, content: Json, transaction: str) -> str:
        if event := self._state.sent(transaction):
            return event
        kind = "m.room.message"
        if (await self._rooms.require(room)).encrypted:
            members = await self._rooms.members(room)
            kind, content = ENCRYPTED, await self._encryption.encrypt(room, members, kind, content)
        where = path("v3/rooms/{}/send/{}/{}", room, kind, transaction)
        event = str((await self._server.call("PUT", where, content))["event_id"])
        self._state.add_sent(transaction, event)
        return event
