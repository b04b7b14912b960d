"""GitHub's REST API. The token goes to the configured address and nowhere else."""

import asyncio
import json
import math
import time
from typing import Any

import re2
from httpx import URL

from genie_agent.net.backoff import pauses, retry_after_s
from genie_agent.net.replies import Response, follow
from genie_agent.net.urls import same_origin
from genie_agent.root.web.errors import WebError
from genie_agent.root.web.http import Http, web_address

_PAGES = 5
_LONGEST_PAUSE_S = 5
_PAUSE_IF_UNTOLD_S = 60
# Limits are counted by the hour, so a longer wait comes of a wrong clock.
_LONGEST_LIMIT_S = 3600
_NEXT_PAGE = re2.compile(r'<([^<>]*)>;\s*rel="next"')
# One wording for both, or the reply would tell which private things exist.
NOT_PUBLIC = "GitHub has no such thing, or it is not public."
_CAUSES = {
    401: "GitHub does not accept the configured token.",
    403: "GitHub does not allow the configured token to do that.",
    404: NOT_PUBLIC,
    409: "That repository is empty, or not available at present.",
    422: "GitHub has no such revision, or found the request invalid.",
    451: "GitHub has blocked that for legal reasons.",
}


class GitHubError(WebError):
    """GitHub answered, with an error."""

    def __init__(self, status: int) -> None:
        super().__init__(_CAUSES.get(status, f"GitHub answered with status {status}."))
        self.status = status


class GitHubClient:
    def __init__(self, http: Http, api_url: str, token: str | None) -> None:
        self._http = http
        self._api_url = api_url
        self._headers = {
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._resume_at = 0.0
        self._untold_pauses = pauses(_PAUSE_IF_UNTOLD_S, _LONGEST_LIMIT_S)

    async def get(self, path: str, **query: str | int) -> Any:
        return _parsed(await self._send("GET", self._url(path, query)))

    async def post(self, path: str, **body: object) -> Any:
        return _parsed(await self._send("POST", self._url(path), body))

    async def get_moved(self, path: str) -> Any:
        """Follows a rename or a transfer, so the caller must check where the result lives."""
        url = self._url(path)

        async def get(target: URL) -> Response:
            if not same_origin(target, url):
                raise GitHubError(301)
            return await self._send("GET", target)

        first = await get(url)
        async with self._http.bounded():
            return _parsed(await follow(first, get))

    async def listing(self, path: str, key: str = "", **query: str) -> tuple[list[Any], bool]:
        """The items, which some lists keep under a `key`, and whether there are more still."""
        items: list[Any] = []
        url = self._url(path, {**query, "per_page": 100})
        room = self._http.settings.download_size
        for _ in range(_PAGES):
            response = await self._send("GET", url)
            items += _parsed(response)[key] if key else _parsed(response)
            if not (link := _NEXT_PAGE.search(response.headers.get("link", ""))):
                return items, False
            if (room := room - len(response.body)) < 0:
                break
            # Behind a proxy the link may name another host, which must not get the token.
            url = url.copy_with(raw_path=web_address(link.group(1), url).raw_path)
        return items, True

    async def download(self, path: str) -> Response:
        """For what GitHub serves from another host, which is asked without the token."""
        response = await self._send("GET", self._url(path))
        async with self._http.bounded():
            response = await follow(response, self._http.get)
        if response.status != 200:
            raise GitHubError(response.status)
        return response

    async def public_repository(self, name: str) -> dict[str, Any]:
        """Its `full_name` is the one to use from here on, since no other call follows a move."""
        try:
            found: dict[str, Any] = await self.get_moved(f"/repos/{name}")
        except GitHubError as error:
            raise (GitHubError(404) if error.status == 403 else error) from None
        if found.get("private") is not False or found.get("visibility", "public") != "public":
            raise GitHubError(404)
        return found

    def _url(self, path: str, query: dict[str, str | int] | None = None) -> URL:
        return web_address(self._api_url + path).copy_merge_params(query or {})

    async def _send(self, method: str, url: URL, body: object = None) -> Response:
        """GitHub bans clients that go on asking while they are limited."""
        for _ in range(2):
            if (pause_s := self._resume_at - time.time()) > _LONGEST_PAUSE_S:
                break
            await asyncio.sleep(max(pause_s, 0))
            response = await self._http.call_configured(method, url, self._headers, body)
            if not self._note_limit(response):
                return response
        minutes = max(1, math.ceil((self._resume_at - time.time()) / 60))
        raise WebError(f"GitHub's rate limit is used up for about {minutes} min.")

    def _note_limit(self, response: Response) -> bool:
        """Returns whether a limit refused the request. The last one allowed starts a pause too."""
        headers, now = response.headers, time.time()
        suspect = response.status in (403, 429)
        pauses_s = []
        if suspect and (seconds := retry_after_s(headers)) is not None:
            pauses_s.append(seconds)
        reset = headers.get("x-ratelimit-reset", "")
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            pauses_s.append(float(reset) - now)
        if not suspect:
            self._untold_pauses = pauses(_PAUSE_IF_UNTOLD_S, _LONGEST_LIMIT_S)
        elif not pauses_s and (response.status == 429 or b"rate limit" in response.body):
            pauses_s.append(next(self._untold_pauses))
        if pauses_s:
            self._resume_at = max(self._resume_at, now + min(max(pauses_s), _LONGEST_LIMIT_S))
        return suspect and bool(pauses_s)


def _parsed(response: Response) -> Any:
    if not 200 <= response.status < 300:
        raise GitHubError(response.status)
    if response.cut:
        raise WebError("GitHub's reply is over `web.download_size`.")
    try:
        return json.loads(response.body)
    except (ValueError, RecursionError):
        raise WebError("The reply is not JSON, so `github.api_url` may be wrong.") from None
