"""Requests to the homeserver. Every failure is a MatrixError that says whether it may pass."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from httpx import URL
from nio.api import Api

from genie_agent.config.community import Matrix
from genie_agent.config.locate import ConfigError
from genie_agent.config.values import GIB, KIB, MIB
from genie_agent.core.errors import Refused
from genie_agent.net.backoff import retry_after_s
from genie_agent.net.replies import HttpError, Response, follow
from genie_agent.net.server import Server
from genie_agent.net.urls import same_origin
from genie_agent.readers.matrix_replies import is_plain, thinned
from genie_agent.readers.runner import Bounds, Readers

Json = dict[str, Any]
# As nio builds it: the method, the path with its query, and perhaps a body.
Request = tuple[str, ...]

# For nio's builders, which would put the token in the address. It goes in a header.
NO_TOKEN = ""

_TIMEOUT_S = 60
# A longer rate limit is left to the caller, whose requests meanwhile fail without being sent.
_LONGEST_WAIT_S = 20
_LIMITED_ATTEMPTS = 5
_ERROR_SIZE = 64 * KIB
_REPLY_SIZE = 256 * MIB
# These concern the account and not the request, and the server's administrator can lift them.
_ACCOUNT_ON_HOLD = ("M_USER_SUSPENDED", "M_RESOURCE_LIMIT_EXCEEDED", "M_CONSENT_NOT_GIVEN")


@dataclass(eq=False)
class MatrixError(Exception):
    status: int
    code: str
    retry_after_s: float = 0
    soft_logout: bool = False

    def __str__(self) -> str:
        return f"{self.code} (HTTP {self.status})" if self.status else self.code

    @property
    def passing(self) -> bool:
        """A new login mends a 401, and a 404 without a Matrix code comes from a proxy."""
        refused = self.code.startswith("M_") and 400 <= self.status < 500
        return not refused or self.status in (401, 408, 429) or self.code in _ACCOUNT_ON_HOLD


def path(template: str, *parts: str) -> str:
    return template.format(*(quote(part, safe="") for part in parts))


class Homeserver:
    """Give it `readers` if it is to fetch anything that strangers wrote."""

    def __init__(self, settings: Matrix, token: str | None, readers: Readers | None = None) -> None:
        self._settings = settings
        self._readers = readers
        self._held_until: dict[str, float] = {}
        login = {"Authorization": f"Bearer {token}"} if token else {}
        headers = login | {"Content-Type": "application/json"}
        self._server = Server(settings.homeserver, headers, settings.ca_file)
        self._base = self._server.url.raw_path.decode().rstrip("/")

    async def __aenter__(self) -> "Homeserver":
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self._server.aclose()

    async def call(self, request: Request, **query: object) -> Json:
        """`query` is what nio cannot ask for. It waits out a rate limit, and sends the same."""
        method, target, body = request[0], self._target(request, query), "".join(request[2:])
        for _ in range(_LIMITED_ATTEMPTS):
            wait_s = self._held_until.get(target, 0) - time.monotonic()
            if wait_s > _LONGEST_WAIT_S:
                break
            await asyncio.sleep(wait_s)
            try:
                return await self._call_once(method, target, body.encode())
            except MatrixError as error:
                if error.status != 429:
                    raise
                wait_s, now = error.retry_after_s, time.monotonic()
                self._held_until = {k: t for k, t in self._held_until.items() if t > now}
                self._held_until[target] = now + wait_s
        raise MatrixError(429, "M_LIMIT_EXCEEDED", wait_s)

    async def download(self, server: str, media: str, size_max: int) -> bytes | None:
        """None if it is larger. The homeserver may send it on to a store, which gets no token."""
        most = max(size_max, _ERROR_SIZE)

        async def get(url: URL) -> Response:
            if same_origin(url, self._server.url):
                return await self._server.request("GET", url.raw_path.decode(), b"", most)
            async with contextlib.aclosing(Server(str(url), {}, self._settings.ca_file)) as store:
                return await store.request("GET", url.raw_path.decode(), b"", most)

        target = self._target(Api.download(server, media, access_token=NO_TOKEN), {})
        async with _in_time():
            response = await follow(await self._server.request("GET", target, b"", most), get)
        if response.status != 200:
            raise _failure(response)
        return response.body if len(response.body) <= size_max else None

    async def device_id(self) -> str:
        """The device that the token belongs to, wherever the token was made."""
        found, user = await self.call(Api.whoami(NO_TOKEN)), self._settings.user_id
        if found.get("user_id") != user:
            owner = f"the token belongs to {found.get('user_id')}, not to {user}"
            raise ConfigError(f"matrix.user_id: {owner}. Correct it, or run `genie matrix login`.")
        if not found.get("device_id"):
            problem = "the token has no device, which encryption needs"
            raise ConfigError(f"matrix.token_file: {problem}. Run `genie matrix login`.")
        return str(found["device_id"])

    async def published_fingerprint(self, user: str, device: str) -> str | None:
        found = await self.call(Api.keys_query(NO_TOKEN, [user]))
        keys = found.get("device_keys", {}).get(user, {}).get(device, {}).get("keys", {})
        return keys.get(f"ed25519:{device}") or None

    def _target(self, request: Request, more: Json) -> str:
        where, _, built = request[1].partition("?")
        fields = [*built.split("&"), urlencode(more, doseq=True)]
        query = "&".join(field for field in fields if field not in ("", "access_token="))
        return self._base + (f"{where}?{query}" if query else where)

    async def _call_once(self, method: str, target: str, body: bytes) -> Json:
        async with _in_time():
            response = await self._server.request(method, target, body, _REPLY_SIZE)
        if response.cut:
            raise MatrixError(0, f"the reply is over {_REPLY_SIZE:,} bytes")
        if response.status != 200:
            raise _failure(response)
        reply = _object(response.body) if is_plain(response.body) else None
        if reply is None and (reply := _object(await self._thinned(response.body))) is None:
            raise MatrixError(response.status, "the reply is not JSON")
        return reply

    async def _thinned(self, data: bytes) -> bytes:
        if self._readers is None:
            return data
        bounds = Bounds(seconds=_TIMEOUT_S, memory=GIB, output=_REPLY_SIZE)
        try:
            return await self._readers.run(thinned, data, doing="Reading a reply", bounds=bounds)
        except Refused as refusal:
            raise MatrixError(0, str(refusal)) from None


@contextlib.asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            yield
    except (TimeoutError, HttpError) as error:
        raise MatrixError(0, str(error) or f"no reply in {_TIMEOUT_S} s") from None


def _object(data: bytes) -> Json | None:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _failure(response: Response) -> MatrixError:
    body = _object(response.body[:_ERROR_SIZE]) or {}
    code, milliseconds = (
        str(body.get("errcode", "no Matrix reply"))[:80],
        body.get("retry_after_ms"),
    )
    # The field is deprecated, but finer than the header.
    told = milliseconds / 1000 if isinstance(milliseconds, int) else retry_after_s(response.headers)
    wait_s = float(response.status == 429) if told is None else min(told, 86400)
    return MatrixError(response.status, code, wait_s, body.get("soft_logout") is True)
