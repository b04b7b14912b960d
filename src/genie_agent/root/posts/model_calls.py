"""The model's side of an outage: which of its errors are one, and how to see it end."""

import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

from genie_agent.llm.client import ModelClient, ModelError
from genie_agent.llm.errors import Rejected
from genie_agent.llm.reply import Reply
from genie_agent.root.ledger.history import History
from genie_agent.root.posts.outages import FIRST_MODEL, MODEL, Down, Outages

_HELLO = {"messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 16}


async def patiently(
    outages: Outages, model: ModelClient, history: History, call: Callable[[], Awaitable[Reply]]
) -> Reply:
    """Raises ModelError, as `call` does, but for an outage only once the wait is over."""
    try:
        reply = await outages.outlast(MODEL, partial(_try, call), partial(_probe, model), history)
    except Down as down:
        raise ModelError(str(down), busy=down.busy, down=True) from None
    except ModelError as error:
        outages.suspect(MODEL, str(error), partial(_probe, model))
        raise
    if model.standby_cause:
        outages.begin(FIRST_MODEL, model.standby_cause, partial(_probe_first, model))
    else:
        outages.end(FIRST_MODEL)
    return reply


async def _try(call: Callable[[], Awaitable[Reply]]) -> Reply:
    try:
        return await call()
    except ModelError as error:
        if error.down:
            raise Down(str(error), busy=error.busy) from None
        raise


async def _probe(model: ModelClient) -> None:
    try:
        await model.complete(_HELLO, "outage")
    except ModelError as error:
        # A 400 may be only about so few tokens, which some thinking models refuse.
        if not (isinstance(error, Rejected) and error.status == 400):
            raise Down(str(error)) from None


async def _probe_first(model: ModelClient) -> None:
    with contextlib.suppress(ModelError):
        if not model.first_is_resting:
            await model.complete(_HELLO, "outage")
    if model.standby_cause:
        raise Down(model.standby_cause)
