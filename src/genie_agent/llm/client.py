"""One OpenAI-compatible model server: its address, its key and its slots."""

import asyncio
import itertools
import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from genie_agent.config.locate import EMBEDDED_SOCKET, ConfigError
from genie_agent.config.models import Model
from genie_agent.core.slots import FairSlots
from genie_agent.llm.embedded import catalog
from genie_agent.llm.failures import Failure, read_failure
from genie_agent.llm.listing import MODELS, OLLAMA_MODELS, listed_context
from genie_agent.llm.reply import Reply, parse_reply
from genie_agent.net.backoff import pauses, retry_after_s
from genie_agent.net.replies import HttpError, Response
from genie_agent.net.server import Server

_RESPONSE_SIZE = 1024 * 1024
_RETRIES, _FIRST_PAUSE_S = 2, 0.4
_LONGEST_RETRY_AFTER_S = 30
_LOADING_PAUSE_S = 0.5
# Servers read these as the chat template's own markers, even inside a user's text.
_TEMPLATE_MARKER = re.compile(
    r"<(?=\|\w{2,32}\|?>|\w{2,32}\|>|\uff5c[\w\u2581]{2,32}\uff5c>|(?:start|end)_of_turn>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS)\])"
)


class ModelError(Exception):
    """No completion came. The message never holds any words that the server wrote."""

    def __init__(self, message: str, *, busy: bool = False) -> None:
        super().__init__(message)
        # The cause is the server's load, and not the request or the set-up.
        self.busy = busy


class OverContext(ModelError):
    """The request does not fit the model's context."""


class Misconfigured(ModelError):
    """The message ends with the remedy."""


class _Passing(Exception):
    def __init__(self, if_it_lasts: ModelError, pause_s: float = 0) -> None:
        self.if_it_lasts = if_it_lasts
        self.pause_s = min(pause_s, _LONGEST_RETRY_AFTER_S)


def or_embedded(model: Model | None) -> Model:
    """The configured model, or else the one that `genie up` serves."""
    if model:
        return model
    socket, installed = os.environ.get(EMBEDDED_SOCKET), catalog.installed()
    if not (socket and installed):
        raise ConfigError("model: add a [model] table, or use `genie up` for the embedded model.")
    return Model(
        base_url="http://localhost/v1",
        id=installed.name,
        max_concurrent=1,
        context_tokens=catalog.CONTEXT_TOKENS,
        timeout_s=600,
    ).at_socket(Path(socket))


class ModelClient:
    def __init__(self, model: Model, key: str | None, *, weak: bool = False) -> None:
        self.model = model
        self.weak = weak
        self.slots = FairSlots(model.max_concurrent)
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        self._server = Server(model.base_url, headers, model.ca_file, model.socket)
        self._base = self._server.url.raw_path.decode().rstrip("/")
        self._ollama_contexts: dict[str, int] = {}

    async def complete(self, request: dict[str, Any], lane: str) -> Reply:
        request = {"model": self.model.id} | request
        body = _TEMPLATE_MARKER.sub(r"\g<0> ", to_json(request).decode()).encode()
        async with self.slots.hold(lane):
            try:
                async with asyncio.timeout(self.model.timeout_s):
                    return await self._post_with_retries(body, request["model"])
            except TimeoutError:
                seconds = f"{self.model.timeout_s:g} s (`model.timeout_s`)"
                message = f"the model server gave no reply within {seconds}"
                raise ModelError(message, busy=True) from None

    async def served_context(self) -> int | None:
        """The tokens that the server gives one request, if it tells. Ask after a completion."""
        name = self.model.id
        return self._ollama_contexts.get(name) or await self._listed_context(MODELS, name)

    async def close(self) -> None:
        await self._server.aclose()

    async def _post_with_retries(self, body: bytes, name: str) -> Reply:
        waits = itertools.islice(pauses(_FIRST_PAUSE_S, _LONGEST_RETRY_AFTER_S), _RETRIES)
        while True:
            try:
                return await self._post(body, name)
            except _Passing as failure:
                if (pause_s := next(waits, None)) is None:
                    raise failure.if_it_lasts from None
                await asyncio.sleep(max(pause_s, failure.pause_s))

    async def _post(self, body: bytes, name: str) -> Reply:
        while (response := await self._request("POST", "chat/completions", body)).status != 200:
            failure = read_failure(response.status, response.body)
            if failure is Failure.GARBLED:  # The same request would be garbled again.
                return Reply(content="", calls=[], cut_off=True, tokens=None)
            if failure is not Failure.LOADING:
                raise _error(failure, response)
            await asyncio.sleep(_LOADING_PAUSE_S)
        if b'"fp_ollama"' in response.body:
            await self._check_ollama_context(name)
        try:
            return parse_reply(response.body)
        except ValidationError:
            raise ModelError("the model server's reply is not a chat completion") from None

    async def _check_ollama_context(self, name: str) -> None:
        """Ollama cuts a prompt to fit without a word, so a guard would pass text it never read."""
        # A model that made way for another is not listed. Its last size then stands.
        if context := await self._listed_context(OLLAMA_MODELS, name):
            self._ollama_contexts[name] = context
        needed = self.model.context_tokens
        if (context := self._ollama_contexts.get(name, needed)) < needed:
            raise Misconfigured(
                f"Ollama gives the model {context} tokens of context, and cuts longer prompts: "
                f"set OLLAMA_CONTEXT_LENGTH={needed}, or lower `model.context_tokens`"
            )

    async def _listed_context(self, path: str, name: str) -> int | None:
        try:
            return listed_context((await self._request("GET", path)).body, name)
        except (_Passing, ModelError):
            return None

    async def _request(self, method: str, path: str, body: bytes = b"") -> Response:
        try:
            target = f"{self._base}/{path}"
            response = await self._server.request(method, target, body, _RESPONSE_SIZE)
        except HttpError as error:
            raise _Passing(ModelError(f"the model server is unreachable ({error})")) from None
        if response.cut:
            raise ModelError(f"the model server's reply is over {_RESPONSE_SIZE:,} bytes")
        return response


def _error(failure: Failure, response: Response) -> Exception:
    if failure is Failure.NO_TOOLS:
        return Misconfigured(
            "the model server takes no tools: start llama.cpp with --jinja or vLLM with "
            "--enable-auto-tool-choice, or choose an Ollama model that has them"
        )
    if failure in (Failure.OVER_CONTEXT, Failure.CROWDED):
        too_long = OverContext("the request is over the model server's context")
        return _Passing(too_long) if failure is Failure.CROWDED else too_long
    message = f"the model server answered HTTP {response.status}"
    error = ModelError(message, busy=failure is Failure.BUSY)
    if failure is Failure.LASTING:
        return error
    return _Passing(error, retry_after_s(response.headers) or 0)
