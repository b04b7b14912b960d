"""A jail's only way out: an HTTP proxy that checks each destination and counts the bytes.

The jail has a network of its own with nothing on it. `jobs/proxied.py` opens a listening socket
there and hands it out, and this side accepts on it.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from genie_agent.sandbox.addresses import AddressFilter, AddressRefused

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CONNECTIONS = 64
_CONNECT_TIMEOUT_S = 10
_CHUNK = 256 * 1024
_HOP_HEADERS = (b"connection:", b"proxy-", b"keep-alive:")


class Egress:
    def __init__(self, addresses: AddressFilter, hosts: Sequence[str], size_max: int) -> None:
        """`hosts` are globs. The address filter's exceptions count as listed."""
        self._addresses = addresses
        self._hosts = hosts
        self._bytes_left = size_max
        self._tasks: set[asyncio.Task[None]] = set()
        self.last_refusal: str | None = None

    @property
    def exhausted(self) -> bool:
        return self._bytes_left < 0

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[int]:
        """Gives the descriptor over which the jail is to send its listening socket."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._tasks.add(asyncio.create_task(self._accept_from(ours)))
            try:
                yield theirs.fileno()
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _accept_from(self, handover: socket.socket) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(handover, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(handover)
        _, (descriptor,), _, _ = socket.recv_fds(handover, 1, 1, socket.MSG_CMSG_CLOEXEC)
        listener = socket.socket(fileno=descriptor)
        with contextlib.closing(await asyncio.start_server(self._accept, sock=listener)):
            await asyncio.Future()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._tasks) > _CONNECTIONS or self.exhausted:
            writer.close()
            return
        task = asyncio.create_task(self._proxy((reader, writer)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _proxy(self, inside: Streams) -> None:
        reader, writer = inside
        try:
            host, port, forwarded = _destination(await reader.readuntil(b"\r\n\r\n"))
            outside = await self._connect(host, port)
            with contextlib.closing(outside[1]):
                if forwarded:
                    outside[1].write(forwarded)
                else:
                    writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                await asyncio.gather(self._pump(inside, outside), self._pump(outside, inside))
        except AddressRefused as refusal:
            self.last_refusal = str(refusal)
            writer.write(
                b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            )
        except (OSError, ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            pass  # The program inside reports the broken connection.
        finally:
            writer.close()

    async def _connect(self, host: str, port: int) -> Streams:
        listed = any(fnmatchcase(host, pattern) for pattern in self._hosts)
        if not (listed or self._addresses.is_exception(host, port)):
            raise AddressRefused(f"{host[:100]} is not on the list of hosts")
        for address in await self._addresses.resolve(host, port):
            with contextlib.suppress(OSError):
                connecting = asyncio.open_connection(address, port, limit=_CHUNK)
                return await asyncio.wait_for(connecting, _CONNECT_TIMEOUT_S)
        raise AddressRefused(f"{host[:100]} cannot be reached")

    async def _pump(self, source: Streams, sink: Streams) -> None:
        with contextlib.suppress(OSError):
            while chunk := await source[0].read(_CHUNK):
                self._bytes_left -= len(chunk)
                if self.exhausted:
                    self.last_refusal = "the download is too large"
                    break
                sink[1].write(chunk)
                await sink[1].drain()
        sink[1].close()


def _destination(head: bytes) -> tuple[str, int, bytes]:
    """Host and port, and for plain HTTP the request to send on. A redirect comes as a new one."""
    request_line, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    method, target, version = request_line.decode("ascii").split(" ")
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    if not url.hostname or (method != "CONNECT" and url.scheme != "http"):
        raise ValueError("not a proxy request")
    if method == "CONNECT":
        return url.hostname, url.port or 443, b""
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
    lines = [f"{method} {path} {version}".encode(), *kept, b"Connection: close", b"", b""]
    return url.hostname, url.port or 80, b"\r\n".join(lines)
