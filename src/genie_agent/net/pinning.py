"""Connects only to addresses that passed a check, so a second DNS answer changes nothing."""

import functools
import ssl
from collections.abc import Awaitable, Callable

import httpx

from genie_agent.net.urls import port_of

# From a host and a port to the IP addresses that may be used. It raises if there are none.
Resolve = Callable[[str, int], Awaitable[list[str]]]

_CONNECT_TIMEOUT_S = 10


class PinnedTransport(httpx.AsyncBaseTransport):
    """It takes no proxy, which would resolve the name again."""

    def __init__(self, resolve: Resolve) -> None:
        self._resolve = resolve

    @functools.cached_property
    def _transport(self) -> httpx.AsyncHTTPTransport:
        # A connection that was kept would serve another name at its address, unverified.
        unshared = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        return httpx.AsyncHTTPTransport(ssl.create_default_context(), limits=unshared)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        """The Host header and the certificate's check keep the name; the socket gets a number."""
        name = request.url.raw_host.decode()
        failure: httpx.TransportError = httpx.ConnectError("no address")
        for number in await self._resolve(name, port_of(request.url)):
            pinned = httpx.Request(
                request.method,
                request.url.copy_with(host=number),
                headers=[*request.headers.raw, (b"Connection", b"close")],
                stream=request.stream,
                extensions={"sni_hostname": name, "timeout": {"connect": _CONNECT_TIMEOUT_S}},
            )
            try:
                return await self._transport.handle_async_request(pinned)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
        raise failure
