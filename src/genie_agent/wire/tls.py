"""One end of a link: TLS 1.3 with the one peer whose certificate is pinned."""

import asyncio
import base64
import contextlib
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator

import structlog

from genie_agent.config.links import Links, split_address
from genie_agent.config.locate import ConfigError
from genie_agent.wire import activation
from genie_agent.wire.client import Streams
from genie_agent.wire.envelope import FRAME_SIZE, BadFrame, Done, encode, receive
from genie_agent.wire.server import Table, serve_connection

log = structlog.get_logger()

# OpenSSL's X509_V_FLAG_NO_CHECK_TIME. A pin holds until it is replaced, whatever the clocks say.
_IGNORE_DATES = 0x200000
_HANDSHAKES_AT_ONCE = 64
_PAUSE_AFTER_REFUSAL_S = 5
_REPEAT_WARNING_S = 60


class WrongCertificate(ConnectionError):
    pass


class End:
    def __init__(self, links: Links, name: str) -> None:
        self._name = name
        self._link = links.by_name[name]
        self._timeout_s = links.timeout_s
        self._pinned = base64.b64decode(self._link.peer_certificate)
        self._as_client = self._context(ssl.PROTOCOL_TLS_CLIENT)
        self._as_server = self._context(ssl.PROTOCOL_TLS_SERVER)
        self._as_server.num_tickets = 0  # Every connection shows its certificate.
        self._refused_until = 0.0
        self._quiet_until: dict[tuple[str, str], float] = {}

    def _context(self, protocol: ssl._SSLMethod) -> ssl.SSLContext:
        key, file = f"links.{self._name}", self._link.key_file
        context = ssl.SSLContext(protocol)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= _IGNORE_DATES
        try:
            context.load_cert_chain(file, password="")
        except OSError as error:
            cause = "it holds no key" if isinstance(error, ssl.SSLError) else error.strerror
            remedy = "Copy the file that `genie link` made for this host"
            raise ConfigError(f"{key}.key_file: cannot use {file}: {cause}. {remedy}.") from None
        try:
            context.load_verify_locations(cadata=self._pinned)
        except (ssl.SSLError, ValueError):
            remedy = "Paste the value that `genie link` printed"
            raise ConfigError(f"{key}.peer_certificate: it is no certificate. {remedy}.") from None
        return context

    async def dial(self) -> Streams:
        if time.monotonic() < self._refused_until:
            raise WrongCertificate("the last handshake was refused")
        try:
            async with asyncio.timeout(self._timeout_s):
                streams = await self._open()
        except OSError as error:
            if isinstance(error, WrongCertificate | ssl.SSLError):
                self._refused_until = time.monotonic() + _PAUSE_AFTER_REFUSAL_S
            self._warn("link down", self._link.connect, error)
            raise
        self._quiet_until.clear()
        log.info("link up", link=self._name, peer=self._link.connect)
        return streams

    async def _open(self) -> Streams:
        reader, writer = await asyncio.open_connection(
            *split_address(self._link.connect or ""),
            limit=FRAME_SIZE,
            ssl=self._as_client,
            server_hostname="",
            ssl_handshake_timeout=self._timeout_s,
        )
        try:
            self._adopt(writer)
            # In TLS 1.3 a client's handshake ends before the server has judged its certificate.
            with contextlib.suppress(BadFrame):
                if await receive(reader):
                    return reader, writer
            remedy = f"Check links.{self._name}.peer_certificate on that host"
            raise WrongCertificate(f"the peer did not accept this end's certificate. {remedy}")
        except BaseException:
            writer.transport.abort()
            raise

    @contextlib.asynccontextmanager
    async def listen(self, table: Table, frame_size: int = FRAME_SIZE) -> AsyncIterator[None]:
        handshakes = asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
        tasks: set[asyncio.Task[None]] = set()

        async def serve(connection: socket.socket, peer: str) -> None:
            try:
                streams = await self._greet(connection, frame_size)
            except OSError as error:
                self._warn("connection refused", peer, error)
                return
            finally:
                handshakes.release()
            await serve_connection(*streams, table, peer_labels_logs=True)

        async def accept(listener: socket.socket) -> None:
            while await handshakes.acquire():
                try:
                    connection, address = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:  # Out of descriptors, say.
                    handshakes.release()
                    self._warn("cannot accept", None, error)
                    await asyncio.sleep(1)
                    continue
                task = asyncio.create_task(serve(connection, address[0]))
                tasks.add(task)
                task.add_done_callback(tasks.discard)

        with self._bind() as listener:
            listener.setblocking(False)
            tasks.add(asyncio.create_task(accept(listener)))
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def _bind(self) -> socket.socket:
        address = split_address(self._link.listen or "")
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            return activation.claim(address) or socket.create_server(address, family=family)
        except OSError as error:
            problem = f"{self._link.listen}: {os.strerror(error.errno or 0)}"
            remedy = "Choose an address of this host, and a free port"
            raise ConfigError(f"links.{self._name}.listen: {problem}. {remedy}.") from None

    async def _greet(self, connection: socket.socket, frame_size: int) -> Streams:
        """asyncio's own TLS server would keep the reason for a failed handshake to itself."""
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(frame_size)
        transport, protocol = await loop.connect_accepted_socket(
            lambda: asyncio.StreamReaderProtocol(reader),
            connection,
            ssl=self._as_server,
            ssl_handshake_timeout=self._timeout_s,
        )
        writer = asyncio.StreamWriter(transport, protocol, reader, loop)
        try:
            self._adopt(writer)
        except OSError:
            transport.abort()
            raise
        writer.write(encode(Done(), "0"))
        return reader, writer

    def _adopt(self, writer: asyncio.StreamWriter) -> None:
        """Checks the pin, and has the kernel end the connection if the peer falls silent."""
        session, connection = map(writer.get_extra_info, ("ssl_object", "socket"))
        if session is None or connection is None:
            raise ConnectionResetError("the peer left")
        # OpenSSL would also take whatever a pinned authority had signed.
        if session.getpeercert(binary_form=True) != self._pinned:
            raise WrongCertificate(self._not_pinned)
        probe_s = max(self._timeout_s // 3, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in (
            (socket.TCP_NODELAY, 1),
            (socket.TCP_KEEPIDLE, probe_s),
            (socket.TCP_KEEPINTVL, probe_s),
            (socket.TCP_USER_TIMEOUT, self._timeout_s * 1000),
        ):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)

    @property
    def _not_pinned(self) -> str:
        return f"the peer's certificate is not the one in links.{self._name}.peer_certificate"

    def _warn(self, event: str, peer: str | None, error: OSError) -> None:
        """Once a minute for each kind of failure, however often a peer or a caller tries."""
        kind, now = (event, type(error).__name__), time.monotonic()
        if now >= self._quiet_until.get(kind, 0):
            self._quiet_until[kind] = now + _REPEAT_WARNING_S
            unknown = isinstance(error, ssl.SSLCertVerificationError)
            cause = self._not_pinned if unknown else str(error) or type(error).__name__
            log.warning(event, link=self._name, peer=peer, cause=cause)
