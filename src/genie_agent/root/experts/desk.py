"""The socket that one tier's dispatcher calls. It can speak only of escalations that it holds."""

from dataclasses import replace

from pydantic import ValidationError

from genie_agent.core.text import without_middle
from genie_agent.core.trust import Tier
from genie_agent.root import waits
from genie_agent.root.experts import pieces
from genie_agent.root.experts.edits import with_edits
from genie_agent.root.experts.escalation import Escalation
from genie_agent.root.guard import GuardUnavailable
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.parts import Parts
from genie_agent.root.steps import contained
from genie_agent.root.tools import TOOLS, offered
from genie_agent.wire import expert
from genie_agent.wire.envelope import Done, Refused, explain
from genie_agent.wire.server import Table

_TOOLS = ("eval", "recall")


class Desk:
    def __init__(self, parts: Parts, tier: Tier) -> None:
        self._parts = parts
        self._tier = tier
        self.table: Table = {
            expert.ExpertReply: self._reply,
            expert.ListExpertTools: self._list_tools,
            expert.UseExpertTool: self._use_tool,
            expert.ArchiveTranscript: self._archive,
        }

    async def _reply(self, reply: expert.ExpertReply, key: str) -> Done:
        """One that is late, or from a tier that the thread has fallen out of, is dropped."""
        body = await self._parts.ledger.redacted(reply.model_dump(include={"text", "edits"}))
        if escalation := self._held(reply.thread, key):
            event = events.ExpertReplied(escalation.wait, self._tier, reply.problem)
            with self._parts.ledger.transaction(durable=True):
                escalation.history.record(event, body)
        return Done()

    async def _list_tools(self, _request: expert.ListExpertTools) -> expert.ExpertTools:
        listed = [
            expert.ExpertTool(
                name=t.name,
                description=t.description,
                input_schema=t.offer["function"]["parameters"],
            )
            for t in map(TOOLS.__getitem__, _TOOLS)
        ]
        return expert.ExpertTools(tools=listed)

    async def _use_tool(self, request: expert.UseExpertTool) -> expert.ExpertToolUsed:
        escalation = self._held(request.thread, request.escalation)
        if escalation is None or request.name not in _TOOLS:
            raise Refused("not_allowed", "There is no such tool, or this review is over.")
        with self._parts.trees.arriving(request.thread):
            text = await self._run(escalation, request)
        if self._held(request.thread, request.escalation) is None:
            raise Refused("not_allowed", "This review is over.")
        return expert.ExpertToolUsed(text=text)

    async def _run(self, escalation: Escalation, request: expert.UseExpertTool) -> str:
        """Its result is no step: what the expert has not posted must not reach tier 1."""
        parts, history, tool = self._parts, escalation.history, TOOLS[request.name]
        limits, context = parts.config.limits, escalation.context
        if request.name not in offered(context):
            return "Refused: that tool is not granted here."
        if len(history.in_turn(events.ExpertUsedTool)) >= limits.tool_calls:
            return "Refused: the tool calls are used up (`limits.tool_calls`). Answer now."
        history.record(events.ExpertUsedTool(self._tier, tool.name))
        try:
            arguments = tool.arguments.model_validate(parts.redactor.redact_json(request.arguments))
        except ValidationError as error:
            return f"Invalid arguments: {explain(error)}."
        tree = await with_edits(context, request.edits) if tool.name == "eval" else None
        context = replace(context, only_trees={tree.name: tree} if tree else {})
        outcome = await contained(context, tool.name, tool.run(context, arguments))
        text = without_middle(parts.redactor.redact(outcome.text), limits.tool_output_size)
        try:
            # Notes are the operator's own words.
            if tool.name == "recall" or await pieces.all_allowed(parts, history, [text]):
                return text
        except GuardUnavailable:
            return "Error: the guard is unavailable, so the result is withheld."
        return "Error: the guard refused the result."

    async def _archive(self, request: expert.ArchiveTranscript, key: str) -> Done:
        ledger = self._parts.ledger
        body = await ledger.redacted({"transcript": request.transcript})
        sent = [
            s for s in ledger.read(request.thread, events.PackageSent) if s.event.tier == self._tier
        ]
        archived = ledger.read(request.thread, events.ExpertArchived, bodies=False)
        known = any(each.event.key == key for each in archived)
        since = ledger.read(
            request.thread, events.ExpertMustForget, after=sent[-1].position if sent else 0
        )
        if sent and not known and all(each.event.tier != self._tier for each in since):
            with ledger.transaction(durable=True):
                event = events.ExpertArchived(self._tier, key)
                History(ledger, request.thread).record(event, body)
        return Done()

    def _held(self, thread: str, key: str) -> Escalation | None:
        open_ones = (
            Escalation(self._parts, w)
            for w in self._parts.ledger.views.open_waits(thread, waits.EXPERT)
        )
        return next(
            (each for each in open_ones if each.key == key and each.is_with(self._tier)), None
        )
