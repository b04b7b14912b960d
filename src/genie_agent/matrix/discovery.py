"""Finds the homeserver from a user id, and judges the addresses that a server names."""

import contextlib
import json
from pathlib import Path

from httpx import URL

from genie_agent.config.cleartext import is_private
from genie_agent.config.values import KIB
from genie_agent.net.replies import HttpError, Response, Unreachable, follow
from genie_agent.net.server import Server
from genie_agent.net.urls import plain_url

_REPLY_SIZE = 64 * KIB


async def find_homeserver(user: str, ca_file: Path | None = None) -> str:
    """The client API's address. Raises HttpError. The caller bounds the time."""

    async def get(url: URL | None) -> Response:
        if url is None or url.scheme != "https":  # Whoever answers decides who gets the token.
            raise HttpError(f"{name} does not name its homeserver over HTTPS")
        async with contextlib.aclosing(Server(str(url), {}, ca_file)) as site:
            return await site.request("GET", url.raw_path.decode(), b"", _REPLY_SIZE)

    name = user.partition(":")[2]
    # The spec leaves out a port in the name, and the usual clients keep it.
    host, _, port = name.rpartition(":")
    for site in [name, host] if port.isdigit() else [name]:
        try:
            first = await get(plain_url(f"https://{site}/.well-known/matrix/client"))
        except Unreachable:
            if site == name:
                raise
            continue
        if (response := await follow(first, get)).status != 404:
            return str(private_or_https(_base_url(name, response)))
    return f"https://{name}"


def private_or_https(address: object) -> URL:
    """An address that a server named, if a token may be sent there. Raises HttpError."""
    if url := plain_url(str(address)):
        with contextlib.suppress(ValueError):
            if url.scheme == "https" or url.host == "localhost" or is_private(url.host):
                return url
    raise HttpError("the server named an address that is neither HTTPS nor private")


def _base_url(name: str, response: Response) -> object:
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        if response.status == 200:
            return json.loads(response.body)["m.homeserver"]["base_url"]
    problem = f"{name}/.well-known/matrix/client names no homeserver (HTTP {response.status})"
    raise HttpError(problem)
