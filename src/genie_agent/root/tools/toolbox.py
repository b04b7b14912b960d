"""Carries out tool calls, for the worker or for root itself, and records each as a step."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import structlog
from pydantic import ValidationError
from pydantic_core import to_json

from genie_agent.core import rules
from genie_agent.core.linear import run_linear
from genie_agent.core.policy import Verdict
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import without_middle
from genie_agent.daemon.declared import declared_in, services_for
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.ledger.events import Incident, ReworkStarted, StepTaken, WorktreeAdded
from genie_agent.root.ledger.events.learning import DoubtRaised
from genie_agent.root.ledger.history import as_step
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.activity import Activity
from genie_agent.root.tools.tool import Tool
from genie_agent.root.worktrees.browse import BadPath
from genie_agent.wire.envelope import Refused, explain
from genie_agent.wire.worker import Step

log = structlog.get_logger()

_ENDS_TOOL_USE = (rules.TOOL_BUDGET, rules.TOOL_LOOP)
_ARGUMENTS_SIZE = 6000

TOOLS: dict[str, Tool[Any]] = {tool.name: tool for tool in declared_in(__package__, "TOOL")}


@dataclass(frozen=True)
class Toolbox:
    settings: Settings
    activity: Activity
    redactor: Redactor
    jailed: bool
    # What tools may ask for, by name.
    services: Mapping[str, object]

    def offered(self, caller: Caller, among: Iterable[str] = TOOLS) -> tuple[str, ...]:
        """The tools that work in this thread and are granted to the turn's sender."""
        history, config = caller.history, self.settings.config
        profile = config.profile(history.sender)
        withdrawn = self.settings.withdrawn_tools(profile, history.thread.room_entry)
        # Nobody sees a doubt's turn, so it may change nothing and bring in nobody's text.
        is_unseen = isinstance(history.arrival.event, DoubtRaised)
        grants = [profile.tools, caller.sub_agent.skill.tools if caller.sub_agent else None]

        def is_offered(tool: Tool[Any]) -> bool:
            granted = all(names is None or tool.name in names for names in grants)
            harmless = tool.changes_nothing and not tool.sends
            allowed = granted and tool.name not in withdrawn and (harmless or not is_unseen)
            return tool.ends_turn or (allowed and tool.available(caller, config))

        return tuple(name for name in among if is_offered(TOOLS[name]))

    def _permit(self, caller: Caller, name: str, arguments: dict[str, Any]) -> Verdict:
        history, tool = caller.history, TOOLS.get(name)
        own = history.steps(this_turn=True, part=caller.sub_agent.id if caller.sub_agent else 0)
        made = [step for step in own if not step.event.by_root]
        # After a change to the files, or a fresh start, the same call is no sign of a loop.
        changed = max(
            (r.position for r in history.in_turn(WorktreeAdded, ReworkStarted)), default=0
        )
        recent = [step for step in made if step.position > changed or (tool and tool.is_idempotent)]
        same = [
            s for s in recent if (s.event.tool, s.body["arguments"]) == (name, _kept(arguments))
        ]
        # The reply has a call kept back for it, so that running out never silences tier 1.
        budget = self.settings.config.limits.tool_calls + (2 if tool and tool.ends_turn else 0)
        facts = rules.ToolCall(
            tool=name if tool else "unknown",
            offered=bool(self.offered(caller, [name] if tool else [])),
            calls=rules.Use(len(made), budget),
            identical_before=len(same),
            needs_jail=bool(tool and tool.needs_jail),
            jailed=self.jailed,
            tier=history.thread.tier,
        )
        return history.decide(rules.TOOL_CALL, facts)

    async def carry_out(
        self, caller: Caller, name: str, arguments: dict[str, Any], *, by_root: bool = False
    ) -> Outcome:
        """Raises Refused where tier 1 should stop using tools. It reads any other failure."""
        verdict = self._permit(caller, name, arguments)
        if not by_root and (name not in TOOLS or verdict.rule in _ENDS_TOOL_USE):
            raise Refused("denied", verdict.reason)
        if not verdict.allowed:
            return Outcome(f"Refused: {verdict.reason}", failed=True)
        tool = TOOLS[name]
        self.activity.report(caller.history.thread_id, tool.progress)
        try:
            valid = tool.arguments.model_validate(arguments, strict=False)
        except ValidationError as error:
            return Outcome(f"Invalid arguments: {explain(error)}.", failed=True)
        outcome = await self.run(caller, name, tool.run, valid)
        redact = partial(self.redactor.redact, outcome.text)
        return replace(outcome, text=await run_linear(len(outcome.text), redact))

    async def carry_out_approved(
        self, caller: Caller, name: str, action: dict[str, Any]
    ) -> Outcome:
        tool = TOOLS[name]
        assert tool.on_approval, "only a tool that can act on an approval asks for one"
        verdict = self._permit(caller, name, {})
        if not verdict.allowed:
            return Outcome(f"Refused: {verdict.reason}", failed=True)
        self.activity.report(caller.history.thread_id, tool.progress)
        return await self.run(caller, name, tool.on_approval, action)

    async def run(
        self,
        caller: Caller,
        name: str,
        function: Callable[..., Awaitable[Outcome]],
        arguments: object,
    ) -> Outcome:
        try:
            return await function(caller, arguments, **services_for(function, self.services))
        except CannotRecord:
            raise
        except (ToolError, BadPath, Refused) as error:
            return Outcome(f"Error: {error}", failed=True)
        except Exception as error:
            log.exception("tool failed", tool=name)
            caller.history.record(Incident(f"{name} raised {type(error).__name__}", name))
            return Outcome("Error: the tool failed.", failed=True)

    def record_step(
        self,
        caller: Caller,
        name: str,
        arguments: dict[str, Any],
        outcome: Outcome,
        *,
        by_root: bool,
    ) -> Step:
        result = self.redactor.redact(outcome.text)
        body = {
            "arguments": _kept(arguments),
            "result": without_middle(result, self.settings.config.limits.tool_output_size),
            "evidence": [item.model_dump() for item in outcome.evidence],
        }
        part = caller.sub_agent.id if caller.sub_agent else 0
        step = StepTaken(name, by_root, outcome.screened, outcome.failed, part)
        taken = caller.history.record(step, body)
        return as_step(taken.event, taken.body)


def _kept(arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments as later prompts carry them. Huge ones would crowd out the result."""
    if len(to_json(arguments)) <= _ARGUMENTS_SIZE:
        return arguments
    first = list(arguments.items())[:8]
    return {name[:64]: without_middle(str(value), 600) for name, value in first}
