"""Answers the requests that need no model while root is down, by running root's own code."""

import asyncio
import contextlib
import os
from typing import Any

from pydantic import ValidationError

from genie_agent.config.credentials import readable_redactor
from genie_agent.config.load import load
from genie_agent.config.schema import Config
from genie_agent.wire import operator
from genie_agent.wire.blocking import Failed
from genie_agent.wire.envelope import Body, Refused, explain


def answer(file: str | None, kind: str, body: dict[str, Any]) -> dict[str, Any]:
    try:
        return asyncio.run(_answer(load(file), kind, body)).model_dump()
    except Refused as refusal:
        raise Failed(refusal.code, str(refusal)) from None
    except ValidationError as error:
        raise Failed("invalid", explain(error)) from None


async def _answer(config: Config, kind: str, body: dict[str, Any]) -> Body:
    from genie_agent.root import preflight, queries
    from genie_agent.root.evaluation.evaluator import Evaluator
    from genie_agent.root.ledger.store import FILE_NAME, Ledger
    from genie_agent.root.library import Library
    from genie_agent.root.repositories import Repositories

    if kind == operator.Recall.kind:
        return await queries.recall(Library(config.notes), operator.Recall(**body))
    os.umask(0o077)  # It may make root's caches.
    redactor = readable_redactor(config)
    if kind == operator.Evaluate.kind:
        sandbox = await preflight.isolate(config)
        helpers = Evaluator(config, sandbox, redactor), Repositories(config, sandbox)
        evaluations = queries.PublicEvaluations(config, redactor, sandbox, *helpers)
        return await evaluations.evaluate(operator.Evaluate(**body))
    if not (config.state_dir / FILE_NAME).exists():
        raise Refused("no_thread", f"there are no threads in {config.state_dir} yet")
    with contextlib.closing(Ledger(config.state_dir, redactor)) as ledger:
        return await queries.read_log(ledger, operator.ReadLog(**body))
