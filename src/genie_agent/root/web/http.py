"""HTTP that is bounded in size and time, and connects only to addresses that passed the filter."""

import asyncio
import contextlib
import ssl
import zlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

import httpx

from genie_agent.config.outside import Web
from genie_agent.sandbox.addresses import AddressFilter, AddressRefused
from genie_agent.wire.envelope import Refused

_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_HOPS = 6
_URL_LENGTH = 4096
_CONNECT_TIMEOUT_S = 10
_HEADERS = {"User-Agent": "genie-agent", "Accept": "*/*", "Accept-Encoding": "gzip"}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class WebError(Refused):
    """Worded for the model. It holds nothing that a server wrote, since no guard reads it."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


@dataclass(frozen=True)
class Response:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes
    # There was more than `web.download_size`.
    cut: bool

    @property
    def redirect(self) -> httpx.URL | None:
        if self.status not in _REDIRECTS or "location" not in self.headers:
            return None
        return web_address(self.headers["location"], self.url)


def web_address(text: str, base: httpx.URL | None = None) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = base.join(text) if base else httpx.URL(text)
        fits = len(str(url)) <= _URL_LENGTH and 0 < origin(url)[2] < 65536
        if url.scheme in _PORTS and url.host and fits and not url.userinfo:
            return url
    subject = "The redirect" if base else "That"
    raise WebError(f"{subject} is not a plain http(s) address without a user name.")


def origin(url: httpx.URL) -> tuple[str, str, int]:
    port = _PORTS.get(url.scheme, 0) if url.port is None else url.port
    return url.scheme, url.raw_host.decode("ascii"), port


class Http:
    def __init__(self, addresses: AddressFilter, settings: Web) -> None:
        self._addresses = addresses
        self._settings = settings
        self._certificates: ssl.SSLContext | None = None

    async def get(self, url: httpx.URL) -> Response:
        """For an address that a stranger or a model chose. It follows redirects."""
        async with self._in_time():
            for hop in range(_HOPS):
                try:
                    response = await self._exchange(httpx.Request("GET", url), self._addresses)
                except AddressRefused as refusal:
                    cause = "a redirect leads to no public address" if hop else refusal
                    raise WebError(f"Not fetched: {cause}.") from None
                if (target := response.redirect) is None:
                    return response
                url = target
        raise WebError("There were too many redirects.")

    async def call_configured(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], json: object = None
    ) -> Response:
        """For a service that the operator named, which may be internal. It follows no redirect."""
        _, host, port = origin(url)
        itself = AddressFilter([f"[{host}]:{port}" if ":" in host else f"{host}:{port}"])
        try:
            async with self._in_time():
                request = httpx.Request(method, url, headers=headers, json=json)
                return await self._exchange(request, itself)
        except AddressRefused:
            raise WebError("The server's name does not resolve.") from None

    @contextlib.asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        seconds = self._settings.timeout_s
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise WebError(f"The server took over {seconds:g} s (`web.timeout_s`).") from None

    async def _exchange(self, request: httpx.Request, addresses: AddressFilter) -> Response:
        url = request.url
        scheme, host, port = origin(url)
        checked = await addresses.resolve(host, port)
        if scheme == "https" and self._certificates is None:
            self._certificates = await asyncio.to_thread(httpx.create_ssl_context)
        for name, value in _HEADERS.items():
            request.headers.setdefault(name, value)
        # The Host header and the certificate's check keep the name; only the socket gets a number.
        request.extensions = {"sni_hostname": host, "timeout": {"connect": _CONNECT_TIMEOUT_S}}
        # A pool would reuse a connection for every name on an address, so each request has its own.
        async with httpx.AsyncHTTPTransport(verify=self._certificates or False) as transport:
            for address in checked:
                request.url = url.copy_with(host=address)
                try:
                    answer = await transport.handle_async_request(request)
                    body = await _read(answer, self._settings.download_size + 1)
                except (httpx.ConnectError, httpx.ConnectTimeout):
                    continue
                except (httpx.HTTPError, OSError, zlib.error):
                    raise WebError("The server's reply broke off, or was malformed.") from None
                cut = len(body) > self._settings.download_size
                return Response(url, answer.status_code, answer.headers, body, cut)
        raise WebError("The server cannot be reached, or its certificate is not valid.")


async def _read(answer: httpx.Response, size: int) -> bytes:
    """httpx inflates each chunk whole, a thousandfold if need be. This stops at `size`."""
    encoding = answer.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise WebError("The server used a compression that was not asked for.")
    inflater = None if encoding in ("", "identity") else zlib.decompressobj(_GZIP_OR_ZLIB)
    body = bytearray()
    async for chunk in answer.aiter_raw():
        room = size - len(body)
        body += inflater.decompress(chunk, room) if inflater else chunk[:room]
        if len(body) >= size or (inflater and inflater.eof):
            break
    return bytes(body)
