"""One OpenAI-compatible model server: its address, its key and its slots."""

import asyncio
import os
from typing import Any

import h11
import re2
from pydantic import ValidationError
from pydantic_core import to_json

from genie_agent.config.locate import EMBEDDED_PORT, ConfigError
from genie_agent.config.schema import Model
from genie_agent.core.slots import FairSlots
from genie_agent.llm.connections import Connections, TooLarge
from genie_agent.llm.embedded import catalog
from genie_agent.llm.reply import Reply, parse_reply

_RESPONSE_SIZE = 1024 * 1024
_RETRY_PAUSES_S = (0.25, 1.0)
_LONGEST_RETRY_AFTER_S = 30
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_OVER_CONTEXT = re2.compile(rb"(?i)context[ _](?:size|length|window)|too many tokens")
# Servers read these as the chat template's own markers, even inside a user's text.
_TEMPLATE_MARKER = re2.compile(rb"<\|(\w{2,32})\|>")


class ModelError(Exception):
    """No completion came. The message never holds anything that the server wrote."""


class OverContext(ModelError):
    """The request does not fit the model's context."""


class _Passing(ModelError):
    def __init__(self, message: str, retry_after: bytes = b"") -> None:
        super().__init__(message)
        self.pause_s = (
            min(int(retry_after[:9]), _LONGEST_RETRY_AFTER_S) if retry_after.isdigit() else 0
        )


def or_embedded(model: Model | None) -> Model:
    """The configured model, or else the one that `genie up` serves."""
    if model:
        return model
    port, installed = os.environ.get(EMBEDDED_PORT), catalog.installed()
    if not (port and installed):
        raise ConfigError("model: add a [model] table, or use `genie up` for the embedded model.")
    return Model(
        base_url=f"http://127.0.0.1:{port}/v1",
        id=installed.name,
        max_concurrent=1,
        context_tokens=catalog.CONTEXT_TOKENS,
        timeout_s=600,
    )


class ModelClient:
    def __init__(self, model: Model, key: str | None, *, weak: bool = False) -> None:
        self.model = model
        self.weak = weak
        self.slots = FairSlots(model.max_concurrent)
        headers = {"Content-Type": "application/json", "User-Agent": "genie-agent"}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        self._server = Connections(f"{model.base_url}/chat/completions", headers, _RESPONSE_SIZE)

    async def complete(self, request: dict[str, Any], lane: str) -> Reply:
        body = to_json({"model": self.model.id} | request)
        if b"<|" in body:
            body = _TEMPLATE_MARKER.sub(rb"<| \1 |>", body)
        async with self.slots.hold(lane):
            try:
                async with asyncio.timeout(self.model.timeout_s):
                    return await self._post_with_retries(body)
            except TimeoutError:
                seconds = f"{self.model.timeout_s:g} s (`model.timeout_s`)"
                raise ModelError(f"the model server gave no reply within {seconds}") from None

    async def close(self) -> None:
        self._server.close()

    async def _post_with_retries(self, body: bytes) -> Reply:
        for pause_s in _RETRY_PAUSES_S:
            try:
                return await self._post(body)
            except _Passing as error:
                await asyncio.sleep(max(pause_s, error.pause_s))
        return await self._post(body)

    async def _post(self, body: bytes) -> Reply:
        try:
            response = await self._server.post(body)
        except (OSError, UnicodeError, h11.ProtocolError) as error:
            raise _Passing(f"the model server is unreachable ({type(error).__name__})") from None
        except TooLarge:
            raise ModelError(f"the model server's reply is over {_RESPONSE_SIZE:,} bytes") from None
        status, data = response.status, response.body
        if status != 200:
            if status == 413 or _OVER_CONTEXT.search(data):
                raise OverContext("the request is over the model server's context")
            message = f"the model server answered HTTP {status}"
            if status in _PASSING_STATUSES:
                raise _Passing(message, response.headers.get(b"retry-after", b""))
            raise ModelError(message)
        try:
            return parse_reply(data)
        except ValidationError:
            raise ModelError("the model server's reply is not a chat completion") from None
