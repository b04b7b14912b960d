"""One request and its reply, bounded in size. Callers bound the time.

Requests go straight to httpx's transports. Its client would keep cookies between askers, log
addresses, and inflate a reply without limit.
"""

import contextlib
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

import httpx

from genie_agent.net.urls import plain_url

HEADERS = {"User-Agent": "genie-agent", "Accept": "*/*"}

_REDIRECTS_MAX = 5
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class HttpError(Exception):
    """The message holds nothing that the server wrote, and nothing that was sent to it."""


class Unreachable(HttpError):
    """Nothing was sent."""


@dataclass(frozen=True)
class Response:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes
    # There was more than the limit.
    cut: bool

    @property
    def redirect(self) -> httpx.URL | None:
        if self.status not in (301, 302, 303, 307, 308) or "location" not in self.headers:
            return None
        if target := plain_url(self.headers["location"], self.url):
            return target
        raise HttpError("the redirect is not a plain http(s) address without a user name")


@contextlib.asynccontextmanager
async def stream(
    transport: httpx.AsyncBaseTransport, request: httpx.Request
) -> AsyncIterator[httpx.Response]:
    """The reply with its body unread. Raises HttpError, also while that is being read."""
    try:
        async with contextlib.aclosing(await transport.handle_async_request(request)) as response:
            yield response
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise Unreachable(f"cannot connect: {str(error) or 'no answer'}") from None
    except httpx.ProxyError:
        raise Unreachable("cannot connect: the proxy in HTTPS_PROXY refused") from None
    except (httpx.TransportError, OSError, zlib.error):  # Their messages could quote a token.
        raise HttpError("the server's reply broke off, or was malformed") from None


async def send(
    transport: httpx.AsyncBaseTransport,
    request: httpx.Request,
    size_max: int,
    is_enough: Callable[[bytes], bool] | None = None,
) -> Response:
    """`is_enough` gets each piece of the body as it comes, and may end the reading.

    A chunk may inflate a thousandfold, so inflating too stops one byte past `size_max`.
    """
    body = bytearray()
    async with stream(transport, request) as response:
        encoding = response.headers.get("content-encoding", "").lower()
        if encoding not in ("", "identity", "gzip", "x-gzip", "deflate"):
            raise HttpError("the server used a compression that was not asked for")
        inflater = None if encoding in ("", "identity") else zlib.decompressobj(_GZIP_OR_ZLIB)
        async for chunk in response.aiter_raw():
            room = size_max + 1 - len(body)
            piece = inflater.decompress(chunk, room) if inflater else chunk[:room]
            body += piece
            if is_enough and is_enough(piece):
                break
            if len(body) > size_max or (inflater and inflater.unused_data):
                break
    cut = len(body) > size_max
    return Response(request.url, response.status_code, response.headers, bytes(body), cut)


async def follow(response: Response, get: Callable[[httpx.URL], Awaitable[Response]]) -> Response:
    """Where redirects from `response` end. `get` decides what each address may be sent."""
    for _ in range(_REDIRECTS_MAX + 1):
        if (target := response.redirect) is None:
            return response
        response = await get(target)
    raise HttpError("there were too many redirects")
