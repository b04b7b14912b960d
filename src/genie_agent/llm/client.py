"""A model as a daemon has it: its slots, its server, and the standby for that."""

import os
import time
from pathlib import Path
from typing import Any

import structlog

from genie_agent.config.locate import EMBEDDED_SOCKET, ConfigError
from genie_agent.config.models import Model
from genie_agent.core.slots import FairSlots
from genie_agent.llm.embedded import catalog
from genie_agent.llm.endpoint import Endpoint
from genie_agent.llm.errors import Misconfigured as Misconfigured
from genie_agent.llm.errors import ModelError as ModelError
from genie_agent.llm.errors import OverContext as OverContext
from genie_agent.llm.reply import Reply

log = structlog.get_logger()

# How long the standby has all calls, before one tries the first server again.
_REST_S = 30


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
    def __init__(
        self, model: Model, key: str | None, *, weak: bool = False, standby_key: str | None = None
    ) -> None:
        self.model = model
        self.weak = weak
        self.slots = FairSlots(model.max_concurrent)
        # Why the standby has taken over, for as long as it has.
        self.standby_cause: str | None = None
        self._first = Endpoint(model, key, model.context_tokens, model.timeout_s, model.socket)
        self._standby = (
            Endpoint(model.standby, standby_key, model.context_tokens, model.timeout_s)
            if model.standby
            else None
        )
        self._rests_until = 0.0

    @property
    def first_is_resting(self) -> bool:
        return time.monotonic() < self._rests_until

    async def complete(self, request: dict[str, Any], lane: str) -> Reply:
        async with self.slots.hold(lane):
            if self._standby is None:
                return await self._first.complete(request)
            return await self._complete_with(self._standby, request)

    async def served_context(self) -> int | None:
        """The tokens that the server gives one request, if it tells. Ask after a completion."""
        return await self._first.served_context()

    async def close(self) -> None:
        await self._first.close()
        if self._standby:
            await self._standby.close()

    async def _complete_with(self, standby: Endpoint, request: dict[str, Any]) -> Reply:
        first_is_down = True
        if not self.first_is_resting:
            if self.standby_cause:  # One call finds out whether it is back; the rest do not wait.
                self._rests_until = time.monotonic() + _REST_S
            try:
                reply = await self._first.complete(request)
            except OverContext:
                raise
            except ModelError as error:
                log.warning("the standby takes over", cause=str(error))
                self.standby_cause, first_is_down = str(error), error.down
                self._rests_until = time.monotonic() + _REST_S * (error.down or error.busy)
            else:
                self.standby_cause, self._rests_until = None, 0
                return reply
        try:  # A skill's own model is one of the first server's.
            return await standby.complete({k: v for k, v in request.items() if k != "model"})
        except ModelError as error:
            if not isinstance(error, OverContext):
                error.down |= first_is_down
                self._rests_until = 0
            raise
