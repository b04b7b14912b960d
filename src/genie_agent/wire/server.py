"""Serves one role's table of requests. A kind that is not in the table is refused."""

import asyncio
import contextlib
import grp
import os
import pwd
import socket
import struct
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import structlog
from pydantic import ValidationError

from genie_agent.config.locate import ConfigError
from genie_agent.wire import activation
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

log = structlog.get_logger()

_PIECE = 1024 * 1024

# A handler takes the request's body, and also its idempotency key if the body is `keyed`.
Table = Mapping[type[Body], Callable[..., Awaitable[Body]]]


async def serve_connection(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    table: Table,
    in_flight: int = 1024,
    *,
    frame_size: int = FRAME_SIZE,
    attached_size: int = 0,
    peer_labels_logs: bool = False,
) -> None:
    """Answers requests concurrently. Those still open when the peer leaves are cancelled."""
    tasks: set[asyncio.Task[None]] = set()

    async def respond(request: Envelope, attached: BinaryIO | None) -> None:
        if peer_labels_logs and request.thread:
            structlog.contextvars.bind_contextvars(thread=request.thread)
        with attached or contextlib.nullcontext():
            writer.write(_framed(await _answer(request, attached, table), request, frame_size))
        with contextlib.suppress(OSError):
            await writer.drain()

    try:
        while request := await receive(reader):
            if len(tasks) >= in_flight:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            attached = await _spooled(reader, request.attached, attached_size)
            task = asyncio.create_task(respond(request, attached))
            tasks.add(task)
            task.add_done_callback(tasks.discard)
            del request, task  # Or a large frame would stay in memory until the next one comes.
    except BadFrame as error:
        writer.write(encode(Failure(code="bad_frame", message=str(error)), "0"))
    finally:
        for task in tasks:
            task.cancel()
        writer.close()


async def _spooled(reader: asyncio.StreamReader, size: int, most: int) -> BinaryIO | None:
    """In a file without a name: it takes no memory, and is gone however the daemon ends."""
    if size > most:
        raise BadFrame(f"what is attached is over this socket's limit of {most:,} bytes")
    if not size:
        return None
    with contextlib.ExitStack() as on_failure:
        try:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            for left in range(size, 0, -_PIECE):
                await asyncio.to_thread(file.write, await reader.readexactly(min(left, _PIECE)))
            file.seek(0)
        except (asyncio.IncompleteReadError, OSError) as error:
            raise BadFrame(f"cannot take what is attached: {error}") from None
        on_failure.pop_all()
    return file


def _framed(reply: Body, request: Envelope, frame_size: int) -> bytes:
    """A reply that the peer could not read becomes a failure, or it would ask for ever."""
    try:
        return encode(reply, request.id, reply_to=request.id, frame_size=frame_size)
    except Refused as refusal:
        log.error("reply not sent", kind=request.kind, cause=str(refusal))
        failure = Failure(code="bad_reply", message=f"the reply cannot be sent: {refusal}")
        return encode(failure, request.id, reply_to=request.id)


async def _answer(request: Envelope, attached: BinaryIO | None, table: Table) -> Body:
    shape = next((shape for shape in table if shape.kind == request.kind), None)
    if shape is None:
        return Failure(code="not_allowed", message="this socket does not serve that request")
    try:
        body = shape.model_validate(request.body, context=attached)
    except ValidationError as error:
        return Failure(code="invalid", message=explain(error))
    if shape.keyed and not request.idempotency_key:
        return Failure(code="invalid", message="this request needs an idempotency_key")
    try:
        return await table[shape](body, *([request.idempotency_key] if shape.keyed else []))
    except Refused as refusal:
        return Failure(code=refusal.code, message=str(refusal))
    except Exception:
        log.exception("request failed", kind=request.kind)
        return Failure(code="internal", message="an internal error occurred; see the daemon's log")


def is_own_user(uid: int) -> bool:
    return uid == os.geteuid()


def is_account(name: str | None) -> Callable[[int], bool]:
    """Admits that user alone, or without a name this process's own."""
    if name is None:
        return is_own_user
    try:
        wanted = pwd.getpwnam(name).pw_uid
    except KeyError:
        raise ConfigError(f"user: there is no account {name}. Run `genie install`.") from None
    return lambda uid: uid == wanted


def is_operator(uid: int, group: str | None) -> bool:
    if uid == 0 or is_own_user(uid):
        return True
    try:
        user = pwd.getpwuid(uid)
        members_of = os.getgrouplist(user.pw_name, user.pw_gid)
        return group is not None and grp.getgrnam(group).gr_gid in members_of
    except KeyError:
        return False


@contextlib.asynccontextmanager
async def listen(
    path: Path,
    table: Table,
    admits: Callable[[int], bool],
    frame_size: int = FRAME_SIZE,
    attached_size: int = 0,
) -> AsyncIterator[None]:
    """Serves `table` at `path` to peers whose uid `admits` accepts."""
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        _pid, uid, _gid = struct.unpack("iII", peer)
        if not admits(uid):
            log.warning("connection refused", socket=path.name, uid=uid)
            refusal = Failure(code="not_admitted", message=f"{path.name} does not admit uid {uid}")
            writer.write(encode(refusal, "0"))
            writer.close()
            return
        task = asyncio.create_task(
            serve_connection(
                reader,
                writer,
                table,
                frame_size=frame_size,
                attached_size=attached_size,
                peer_labels_logs=True,
            )
        )
        connections.add(task)
        task.add_done_callback(connections.discard)

    if inherited := activation.claim(path):
        # From 3.13 on, asyncio would remove the file, which is systemd's.
        keep: dict[str, Any] = {"cleanup_socket": False} if sys.version_info >= (3, 13) else {}
        server = await asyncio.get_running_loop().create_unix_server(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(frame_size), accept),
            sock=inherited,
            backlog=1024,
            **keep,
        )
    else:
        server = await asyncio.start_unix_server(accept, path, limit=frame_size, backlog=1024)
        path.chmod(0o666)  # The peer's uid decides, not the file's mode.
    try:
        yield
    finally:
        server.close()
        if not inherited:
            path.unlink(missing_ok=True)
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
