"""Carries out tool calls, for the worker or for root itself, and records each as a step."""

from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from typing import Any

import structlog
from pydantic import ValidationError
from pydantic_core import to_json

from genie_agent.core import rules
from genie_agent.core.linear import run_linear
from genie_agent.core.policy import Verdict
from genie_agent.core.text import without_middle
from genie_agent.root.browse import BadPath
from genie_agent.root.history import as_step
from genie_agent.root.ledger.events import Incident, ReworkStarted, StepTaken, WorktreeAdded
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.toolkit import Outcome, ToolContext, ToolError
from genie_agent.root.tools import TOOLS, offered
from genie_agent.wire.envelope import Refused, explain
from genie_agent.wire.worker import Step

log = structlog.get_logger()

_ENDS_TOOL_USE = (rules.TOOL_BUDGET, rules.TOOL_LOOP)
_ARGUMENTS_SIZE = 6000


def _kept(arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments as later prompts carry them. Huge ones would crowd out the result."""
    if len(to_json(arguments)) <= _ARGUMENTS_SIZE:
        return arguments
    first = list(arguments.items())[:8]
    return {name[:64]: without_middle(str(value), 600) for name, value in first}


def _permit(context: ToolContext, name: str, arguments: dict[str, Any]) -> Verdict:
    history, tool = context.history, TOOLS.get(name)
    own = history.steps(this_turn=True, part=context.part.id if context.part else 0)
    made = [step for step in own if not step.event.by_root]
    # After a change to the files, or a fresh start, the same call is no sign of a loop.
    changed = max((r.position for r in history.in_turn(WorktreeAdded, ReworkStarted)), default=0)
    recent = [step for step in made if step.position > changed or name in ("write", "clone")]
    same = [s for s in recent if (s.event.tool, s.body["arguments"]) == (name, _kept(arguments))]
    # The reply has a call kept back for it, so that running out never silences tier 1.
    budget = context.parts.config.limits.tool_calls + (2 if name == "reply" else 0)
    facts = rules.ToolCall(
        tool=name if tool else "unknown",
        offered=bool(offered(context, [name] if tool else [])),
        calls=rules.Use(len(made), budget),
        identical_before=len(same),
        needs_jail=bool(tool and tool.needs_jail),
        jailed=context.parts.sandbox.jailed,
        tier=history.thread.tier,
    )
    return history.decide(rules.TOOL_CALL, facts)


async def carry_out(
    context: ToolContext, name: str, arguments: dict[str, Any], *, by_root: bool = False
) -> Outcome:
    """Raises Refused where tier 1 should stop using tools. Other failures are for it to read."""
    verdict = _permit(context, name, arguments)
    if not by_root and (name not in TOOLS or verdict.rule in _ENDS_TOOL_USE):
        raise Refused("denied", verdict.reason)
    if not verdict.allowed:
        return Outcome(f"Refused: {verdict.reason}", failed=True)
    tool = TOOLS[name]
    context.parts.activity.report(context.history.thread_id, tool.progress)
    try:
        valid = tool.arguments.model_validate(arguments, strict=False)
    except ValidationError as error:
        return Outcome(f"Invalid arguments: {explain(error)}.", failed=True)
    outcome = await contained(context, name, tool.run(context, valid))
    redact = partial(context.parts.redactor.redact, outcome.text)
    return replace(outcome, text=await run_linear(len(outcome.text), redact))


async def carry_out_approved(context: ToolContext, name: str, action: dict[str, Any]) -> Outcome:
    tool = TOOLS[name]
    assert tool.on_approval, "only a tool that can act on an approval asks for one"
    verdict = _permit(context, name, {})
    if not verdict.allowed:
        return Outcome(f"Refused: {verdict.reason}", failed=True)
    context.parts.activity.report(context.history.thread_id, tool.progress)
    return await contained(context, name, tool.on_approval(context, action))


async def contained(context: ToolContext, name: str, running: Awaitable[Outcome]) -> Outcome:
    try:
        return await running
    except CannotRecord:
        raise
    except (ToolError, BadPath, Refused) as error:
        return Outcome(f"Error: {error}", failed=True)
    except Exception as error:
        log.exception("tool failed", tool=name)
        context.history.record(Incident(f"{name} raised {type(error).__name__}", name))
        return Outcome("Error: the tool failed.", failed=True)


def record_step(
    context: ToolContext, name: str, arguments: dict[str, Any], outcome: Outcome, *, by_root: bool
) -> Step:
    result = context.parts.redactor.redact(outcome.text)
    body = {
        "arguments": _kept(arguments),
        "result": without_middle(result, context.parts.config.limits.tool_output_size),
        "evidence": [item.model_dump() for item in outcome.evidence],
    }
    part = context.part.id if context.part else 0
    step = StepTaken(name, by_root, outcome.screened, outcome.failed, part)
    taken = context.history.record(step, body)
    return as_step(taken.event, taken.body)
