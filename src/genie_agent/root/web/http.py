"""HTTP that is bounded in size and time, and connects only to addresses that passed the filter."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from functools import partial

from httpx import URL, Request

from genie_agent.config.outside import Web
from genie_agent.net.pinning import PinnedTransport
from genie_agent.net.replies import HEADERS, HttpError, Response, Unreachable, follow, send
from genie_agent.net.urls import plain_url
from genie_agent.root.web.errors import WebError
from genie_agent.sandbox.addresses import AddressFilter, AddressRefused, resolve


def web_address(text: str, base: URL | None = None) -> URL:
    if url := plain_url(text, base):
        return url
    raise WebError("That is not a plain http(s) address without a user name.")


class Http:
    def __init__(self, addresses: AddressFilter, settings: Web) -> None:
        self._public = PinnedTransport(addresses.resolve)
        self._configured = PinnedTransport(resolve)
        self.settings = settings

    async def get(self, url: URL) -> Response:
        """For an address that a stranger or a model chose. It follows redirects."""
        get = partial(self._send, self._public, "GET")
        async with self.bounded():
            first = await get(url)
            try:
                return await follow(first, get)
            except AddressRefused:
                raise WebError("Not fetched: a redirect leads to no public address.") from None

    async def call_configured(
        self, method: str, url: URL, headers: Mapping[str, str], json: object = None
    ) -> Response:
        """For a service that the operator named, which may be internal. It follows no redirect."""
        async with self.bounded():
            return await self._send(self._configured, method, url, headers, json)

    @contextlib.asynccontextmanager
    async def bounded(self) -> AsyncIterator[None]:
        """Ends at the time limit, and words any failure for the model."""
        seconds = self.settings.timeout_s
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise WebError(f"The server took over {seconds:g} s (`web.timeout_s`).") from None
        except Unreachable:
            raise WebError("The server cannot be reached, or its certificate is bad.") from None
        except (AddressRefused, HttpError) as error:
            raise WebError(f"Not fetched: {error}.") from None

    async def _send(
        self,
        transport: PinnedTransport,
        method: str,
        url: URL,
        headers: Mapping[str, str] = {},
        json: object = None,
    ) -> Response:
        fields = {**HEADERS, "Host": url.netloc.decode(), "Accept-Encoding": "gzip", **headers}
        request = Request(method, url, headers=fields, json=json)
        return await send(transport, request, self.settings.download_size)
