"""Requests to the homeserver. Every failure is a MatrixError that says whether it may pass."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from genie_agent.config.community import Matrix
from genie_agent.config.locate import ConfigError

Json = dict[str, Any]

_TIMEOUT_S = 60
# A longer rate limit is left to the caller, whose requests meanwhile fail without being sent.
_LONGEST_WAIT_S = 20
_LIMITED_ATTEMPTS = 5


class MatrixError(Exception):
    def __init__(self, status: int, code: str, retry_after_s: float = 0) -> None:
        super().__init__(f"{code} (HTTP {status})" if status else code)
        self.status = status
        self.code = code
        self.retry_after_s = retry_after_s

    @property
    def passing(self) -> bool:
        """A new login mends a 401, and a 404 without a Matrix code comes from a proxy."""
        from_matrix = self.code.startswith("M_")
        return not (from_matrix and 400 <= self.status < 500) or self.status in (401, 408, 429)


class TooLarge(Exception):
    pass


def path(template: str, *parts: str) -> str:
    return template.format(*(quote(part, safe="") for part in parts))


def pauses(first_s: float, longest_s: float) -> Iterator[float]:
    while True:
        yield first_s
        first_s = min(first_s * 2, longest_s)


class Homeserver:
    def __init__(self, url: str, token: str | None) -> None:
        self._base = f"{URL(url)}".rstrip("/") + "/_matrix/client/"
        self._held_until: dict[str, float] = {}
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"} if token else None,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=_TIMEOUT_S),
        )

    async def __aenter__(self) -> "Homeserver":
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self._session.close()

    async def get(self, where: str, query: Mapping[str, str | int | None] | None = None) -> Json:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        return await self.call("GET", f"{where}?{urlencode(given)}" if given else where)

    async def call(self, method: str, where: str, body: Json | None = None) -> Json:
        """Waits out a rate limit as told, and then sends the very same request."""
        clock = asyncio.get_running_loop().time
        for _ in range(_LIMITED_ATTEMPTS):
            wait_s = self._held_until.get(where, 0) - clock()
            if wait_s > _LONGEST_WAIT_S:
                break
            if wait_s > 0:
                await asyncio.sleep(wait_s)
            try:
                async with self._request(method, where, body) as response:
                    if (reply := _object(await response.read())) is None:
                        raise MatrixError(response.status, "the reply is not JSON")
                    return reply
            except MatrixError as error:
                if error.status != 429:
                    raise
                wait_s = error.retry_after_s
                self._held_until = {k: t for k, t in self._held_until.items() if t > clock()}
                self._held_until[where] = clock() + wait_s
        raise MatrixError(429, "M_LIMIT_EXCEEDED", wait_s)

    async def download(self, server: str, media: str, size_max: int) -> bytes:
        where = path("v1/media/download/{}/{}", server, media)
        async with self._request("GET", where, redirects=True) as response:
            if (response.content_length or 0) > size_max:
                raise TooLarge
            data = bytearray()
            while chunk := await response.content.read(size_max + 1 - len(data)):
                data += chunk
                if len(data) > size_max:
                    raise TooLarge
            return bytes(data)

    async def device_id(self, settings: Matrix) -> str:
        """The device that the token belongs to, wherever the token was made."""
        found = await self.get("v3/account/whoami")
        if found.get("user_id") != settings.user_id:
            owner = f"the token belongs to {found.get('user_id')}, not to {settings.user_id}"
            raise ConfigError(f"matrix.user_id: {owner}. Correct it, or run `genie matrix login`.")
        if not found.get("device_id"):
            problem = "the token has no device, which encryption needs"
            raise ConfigError(f"matrix.token_file: {problem}. Run `genie matrix login`.")
        return str(found["device_id"])

    async def published_fingerprint(self, user: str, device: str) -> str | None:
        found = await self.call("POST", "v3/keys/query", {"device_keys": {user: [device]}})
        keys = found.get("device_keys", {}).get(user, {}).get(device, {}).get("keys", {})
        return keys.get(f"ed25519:{device}") or None

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, where: str, body: Json | None = None, *, redirects: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = URL(self._base + where, encoded=True)
        try:
            async with self._session.request(
                method, url, json=body, allow_redirects=redirects
            ) as response:
                if response.status != 200:
                    raise _failure(response, _object(await response.read()) or {})
                yield response
        except aiohttp.ClientConnectorError as error:
            raise MatrixError(0, str(error)) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise MatrixError(0, f"no reply ({type(error).__name__})") from None


def _object(data: bytes) -> Json | None:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _failure(response: aiohttp.ClientResponse, body: Json) -> MatrixError:
    header, milliseconds = response.headers.get("Retry-After", ""), body.get("retry_after_ms")
    wait_s = float(header) if header.isdecimal() else float(response.status == 429)
    if isinstance(milliseconds, int):
        wait_s = milliseconds / 1000
    return MatrixError(response.status, str(body.get("errcode", "no Matrix reply"))[:80], wait_s)
