"""Multiplexes requests over one connection to a daemon, and outlasts the daemon's restarts."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from structlog.contextvars import get_contextvars

from genie_agent.net.backoff import pauses
from genie_agent.wire.envelope import (
    FRAME_SIZE,
    BadFrame,
    Body,
    Envelope,
    Failure,
    Refused,
    encode,
    explain,
    receive,
)

Reply = TypeVar("Reply", bound=Body)
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_LONGEST_PAUSE_S = 0.5


class Client:
    def __init__(self, to: Path | Callable[[], Awaitable[Streams]]) -> None:
        self._dial = (
            partial(asyncio.open_unix_connection, to, limit=FRAME_SIZE)
            if isinstance(to, Path)
            else to
        )
        self._ids = itertools.count(1)
        self._connecting = asyncio.Lock()
        self._waiting: dict[str, asyncio.Future[Envelope]] = {}
        self._writer: asyncio.StreamWriter | None = None
        self._reading: asyncio.Task[None] | None = None

    async def call(self, request: Body, reply: type[Reply], key: str | None = None) -> Reply:
        """Repeats the request until the daemon answers; the caller sets the deadline."""
        waits = pauses(0.01, _LONGEST_PAUSE_S)
        while True:
            with contextlib.suppress(OSError):
                return await self.call_once(request, reply, key)
            await asyncio.sleep(next(waits))

    async def call_once(self, request: Body, reply: type[Reply], key: str | None = None) -> Reply:
        writer = await self._connect()
        id = str(next(self._ids))
        self._waiting[id] = future = asyncio.get_running_loop().create_future()
        try:
            writer.write(encode(request, id, key=key, thread=get_contextvars().get("thread")))
            answer = await future
        finally:
            del self._waiting[id]
        if answer.kind not in (reply.kind, Failure.kind):
            raise Refused("bad_reply", f"expected {reply.kind} in reply to {request.kind}")
        try:
            if answer.kind == reply.kind:
                return reply.model_validate(answer.body)
            failure = Failure.model_validate(answer.body)
        except ValidationError as error:
            raise Refused("bad_reply", explain(error)) from None
        raise Refused(failure.code, failure.message)

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])

    async def _connect(self) -> asyncio.StreamWriter:
        async with self._connecting:
            if self._writer is None:
                reader, writer = await self._dial()
                self._writer = writer
                self._reading = asyncio.create_task(self._read(reader, writer))
            return self._writer

    async def _read(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with contextlib.suppress(BadFrame):
                while answer := await receive(reader):
                    # A failure that replies to nothing concerns the whole connection.
                    for id in [answer.reply_to] if answer.reply_to else self._waiting:
                        if (future := self._waiting.get(id)) and not future.done():
                            future.set_result(answer)
        finally:
            self._writer = None
            writer.close()
            for future in self._waiting.values():
                if not future.done():
                    future.set_exception(ConnectionResetError("the daemon closed the connection"))
