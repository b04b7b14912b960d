"""Reads what is already in a room: past events, and the files attached to them."""

import base64
import contextlib
import json
from collections.abc import AsyncIterator

import re2

from genie_agent.core.text import encodable
from genie_agent.http11.pool import TooLarge
from genie_agent.matrix import events
from genie_agent.matrix.api import Homeserver, Json, MatrixError, path
from genie_agent.matrix.encryption import Encryption, decrypt_file
from genie_agent.matrix.events import part
from genie_agent.matrix.rooms import Rooms
from genie_agent.matrix.wording import Me
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import ChatMessage, Download, Downloaded, ReadRoom, RoomLines

_PAGE = 100
_PAGES_MAX = 100
# Escaped as JSON, this much text still fits in a frame.
_TEXT_MAX = 1024 * 1024
_MXC = re2.compile(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)")


class TooLong(Exception):
    pass


class History:
    def __init__(self, server: Homeserver, rooms: Rooms, encryption: Encryption) -> None:
        self._server = server
        self._rooms = rooms
        self._encryption = encryption

    async def read(self, request: ReadRoom) -> RoomLines:
        me = (await self._rooms.require(request.room)).me
        lines: list[ChatMessage] = []
        size = 0
        with contextlib.suppress(TooLong):
            async for event in self._newest_first(request):
                if line := self._line(request.room, event, me):
                    size += len(line.text)
                    if size > _TEXT_MAX:
                        break
                    lines.append(line)
                    if len(lines) == request.limit:
                        break
        return RoomLines(lines=lines[::-1])

    async def download(self, request: Download) -> Downloaded:
        await self._rooms.require(request.room)
        event = await self.event(request.room, request.event)
        if event is None:
            raise Refused("not_found", "the room has no such event")
        if (clear := self._encryption.decrypt(request.room, event)) is None:
            raise Refused("undecryptable", "the key for that event never came")
        sealed = part(clear, "content", "file")
        url = (sealed or part(clear, "content")).get("url")
        if not (isinstance(url, str) and (media := _MXC.fullmatch(encodable(url)))):
            raise Refused("not_found", "that event has no file on the homeserver")
        try:
            data = await self._server.download(media[1], media[2], max(request.size_max, 0))
        except TooLarge:
            raise Refused("too_large", f"the file is over {request.size_max:,} bytes") from None
        data = decrypt_file(data, sealed) if sealed else data
        return Downloaded(base64=base64.b64encode(data).decode())

    async def event(self, room: str, id: str) -> Json | None:
        if not id.startswith("$"):
            return None
        try:
            event = await self._server.get(path("v3/rooms/{}/event/{}", room, id))
        except MatrixError as error:
            if error.passing:
                raise
            return None
        return event if event.get("room_id", room) == room else None

    def backwards(
        self, room: str, start: str | None = None, stop: str | None = None, **only: list[str]
    ) -> AsyncIterator[Json]:
        """`only` is an event filter. Raises TooLong where it stops short of the end."""
        query = {"from": start, "to": stop, "filter": json.dumps(only), "limit": str(_PAGE)}
        return self._pages(path("v3/rooms/{}/messages", room), "end", query)

    async def _newest_first(self, request: ReadRoom) -> AsyncIterator[Json]:
        if request.what == "recent":
            where, page = path("v3/rooms/{}/messages", request.room), min(_PAGE, request.limit * 3)
            async for event in self._pages(where, "end", {"limit": str(page)}):
                yield event
            return
        first = await self.event(request.room, request.event or "")
        if first is None:
            raise Refused("not_found", "the room has no such event")
        if request.what == "thread":
            where = path("v1/rooms/{}/relations/{}/m.thread", request.room, first["event_id"])
            async for event in self._pages(where, "next_batch", {"limit": str(_PAGE)}):
                yield event
        yield first

    async def _pages(self, where: str, token_key: str, query: Json) -> AsyncIterator[Json]:
        for _ in range(_PAGES_MAX):
            found = await self._server.get(where, {"dir": "b", **query})
            for event in found.get("chunk", []):
                yield event
            # An empty page is not the end: the server may have hidden all that was on it.
            if found.get(token_key) in (None, query.get("from")):
                return
            query = query | {"from": found[token_key], "limit": _PAGE}
        raise TooLong

    def _line(self, room: str, event: Json, me: Me) -> ChatMessage | None:
        if event.get("room_id", room) != room or event["sender"] == me.id:
            return None
        clear = self._encryption.decrypt(room, event)
        edit = self._encryption.decrypt(room, part(event, "unsigned", "m.relations", "m.replace"))
        return events.line(clear, edit, me) if clear else None
