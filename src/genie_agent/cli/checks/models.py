"""Whether the model servers can do what Genie asks of them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

from pydantic import ValidationError

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.credentials import read_credential
from genie_agent.config.locate import ConfigError
from genie_agent.config.models import Model
from genie_agent.config.schema import Config
from genie_agent.llm.client import Misconfigured, ModelClient, ModelError
from genie_agent.llm.embedded import catalog
from genie_agent.llm.reply import Reply
from genie_agent.llm.schema import response_format
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.wire.results import VerdictIn

_PATIENCE_S = 60
_CALL_A_TOOL = {
    "messages": [{"role": "user", "content": "Call `recall` to look up infinite recursion."}],
    "tools": [TOOLS["recall"].offer],
}
_GIVE_A_VERDICT = {
    "messages": [{"role": "user", "content": 'Reply with {"verdict":"allow"}.'}],
    "response_format": response_format("verdict_in", VerdictIn),
}


async def check_models(config: Config) -> AsyncIterator[Finding]:
    if config.model:
        yield await _try(config, "model", config.model, _CALL_A_TOOL, _judge_tool_call)
    elif "root" in config.daemons:
        yield _embedded()
    if config.guard.model and "guard" in config.daemons:
        yield await _try(config, "guard.model", config.guard.model, _GIVE_A_VERDICT, _judge_verdict)


async def _try(
    config: Config,
    key: str,
    model: Model,
    request: dict[str, Any],
    judge: Callable[[Reply], Finding],
) -> Finding:
    try:
        credential = read_credential(config, f"{key}.key_file")
    except ConfigError as error:
        return Finding("FAIL", key, str(error))
    client = ModelClient(model.model_copy(update={"timeout_s": _PATIENCE_S}), credential)
    try:
        finding = judge(await client.complete(request | {"max_tokens": 1024}, "doctor"))
        return (finding.state != "FAIL" and await _context_too_small(client, key)) or finding
    except Misconfigured as error:
        return Finding("FAIL", key, f"{model.base_url}: {error}.")
    except ModelError as error:
        remedy = f"Check {key}.base_url, {key}.id and {key}.key_file"
        unshared = ", which is never inherited" if key == "guard.model" else ""
        return Finding("FAIL", key, f"{model.base_url}: {error}. {remedy}{unshared}.")
    finally:
        await client.close()


async def _context_too_small(client: ModelClient, key: str) -> Finding | None:
    with contextlib.suppress(TimeoutError):
        served = await asyncio.wait_for(client.served_context(), _PATIENCE_S)
        if served and served < client.model.context_tokens:
            remedy = f"Give it more, or lower {key}.context_tokens"
            return Finding("FAIL", key, f"the server gives a request {served} tokens. {remedy}.")
    return None


def _judge_tool_call(reply: Reply) -> Finding:
    if reply.calls:
        return Finding("ok", "model", "it answers, and calls tools")
    remedy = (
        "Turn on the server's tool parser (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice)"
    )
    return Finding("warn", "model", f"it answers, but made no tool call. {remedy}.")


def _judge_verdict(reply: Reply) -> Finding:
    try:
        VerdictIn.model_validate_json(reply.json_text)
    except ValidationError:
        remedy = "Use a server that supports response_format of type json_schema"
        return Finding("FAIL", "guard.model", f"it gave no valid verdict. {remedy}.")
    return Finding("ok", "guard.model", "it answers, and keeps to a schema")


def _embedded() -> Finding:
    if missing := catalog.missing_packages():
        remedy = "Add a [model] table, or install Genie's `embedded` extra"
        return Finding("FAIL", "model", f"none is set, and {missing[0]} is missing. {remedy}.")
    installed = catalog.installed()
    if installed is None:
        return Finding(
            "ok", "model", f"embedded; the first question fetches {catalog.DEFAULT.name}"
        )
    if installed.weak:
        remedy = "Add a [model] table for a better one"
        return Finding("warn", "model", f"embedded {installed.name} gives weak answers. {remedy}.")
    return Finding("ok", "model", f"embedded {installed.name}")
