"""One message's way from the ledger to a post. Each step skips what a restart finds recorded."""

import asyncio
import contextlib
from typing import Any

import structlog

from genie_agent.root import notices, outbound
from genie_agent.root.compose import answer_post, no_answer_post
from genie_agent.root.guard import GuardUnavailable
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.outbound import Blocked
from genie_agent.root.parts import Parts
from genie_agent.root.steps import carry_out, record_step
from genie_agent.root.tier1 import NoDraft, get_draft
from genie_agent.root.toolkit import Outcome, ToolContext
from genie_agent.wire.post import EvalEvidence, Post
from genie_agent.wire.results import Reject, Rewrite

log = structlog.get_logger()

_DRAFTS = 2
# A message that brings root down each time must not do so for ever.
_STARTS = 8


class Turn:
    def __init__(self, parts: Parts, position: int) -> None:
        self._parts = parts
        self._message = parts.ledger.at(position, events.MessageReceived)
        self._history = History(parts.ledger, self._message.thread, position)
        self._tools = ToolContext(parts, self._history)

    async def run(self) -> None:
        """Ends with exactly one post that settles the message, unless it is cancelled."""
        timeout_s = self._parts.config.limits.turn_timeout_s
        try:
            async with asyncio.timeout(timeout_s):
                await self._answer()
        except GuardUnavailable:
            self._notify(notices.GUARD_UNAVAILABLE)
        except NoDraft as obstacle:
            await self._post_evidence_alone(str(obstacle))
        except TimeoutError:
            reason = f"It took over {timeout_s:g} s (`limits.turn_timeout_s`)."
            await self._post_evidence_alone(reason)
        except Exception as error:
            log.exception("turn failed")
            self._history.record(events.Incident(f"the turn raised {type(error).__name__}"))
            self._notify(notices.no_answer("I met an internal error."))

    async def _answer(self) -> None:
        self._begin()
        if not await self._guard_in():
            return self._notify(notices.REJECTED)
        await self._gather_evidence()
        while len(self._history.in_turn(events.PostBlocked)) < _DRAFTS:
            draft = await get_draft(self._tools)
            post = await answer_post(self._tools, draft)
            try:
                return await self._send(post)
            except Blocked as block:
                result = Outcome(f"Not posted: {block}\nReply once more, without that material.")
                record_step(self._tools, "reply", draft.model_dump(), result, by_root=False)
        return self._notify(notices.WITHHELD)

    def _begin(self) -> None:
        if len(self._history.in_turn(events.TurnStarted)) >= _STARTS:
            raise NoDraft("My work on it was interrupted too often.")
        self._history.record(events.TurnStarted())
        self._parts.workers.acquire(self._history.thread_id)  # It starts while the guard reads.

    async def _guard_in(self) -> bool:
        history, message = self._history, self._message
        if judged := history.in_turn(events.MessageAdmitted, events.MessageRejected):
            return isinstance(judged[0].event, events.MessageAdmitted)
        text, outcome = message.body["text"], "skipped"
        if not (message.event.console and history.thread.console):
            self._parts.activity.report(history.thread_id, "Checking the question")
            verdict = await self._parts.guard.screen_in(text, "message", message.event.sender)
            if isinstance(verdict, Reject):
                history.record(events.MessageRejected(), {"reason": verdict.reason})
                return False
            text = verdict.cleaned_text if isinstance(verdict, Rewrite) else text
            outcome = verdict.verdict
        with self._parts.ledger.transaction():
            history.record(events.MessageAdmitted(message.event.sender, outcome), {"text": text})
            if tree := message.body.get("tree"):
                history.record(events.WorktreeAdded(), tree)
        return True

    async def _gather_evidence(self) -> None:
        body = self._message.body
        if "tree" in body:
            await self._step("eval", {"tree": body["tree"]["name"], "attribute": body["attribute"]})
        found = self._history.evidence(this_turn=True)
        errors = [item.result.stderr_tail for item in found if isinstance(item, EvalEvidence)]
        await self._step("recall", {"query": "\n".join([self._history.question(), *errors[:1]])})

    async def _step(self, tool: str, arguments: dict[str, Any]) -> None:
        if not any(step.event.tool == tool for step in self._history.steps(this_turn=True)):
            outcome = await carry_out(self._tools, tool, arguments)
            record_step(self._tools, tool, {}, outcome, by_root=True)

    async def _post_evidence_alone(self, reason: str) -> None:
        post = no_answer_post(self._history, reason)
        if post.evidence:
            with contextlib.suppress(Blocked, GuardUnavailable):
                return await self._send(post)
        return self._notify(notices.no_answer(reason))

    async def _send(self, post: Post) -> None:
        to_console = self._message.event.console
        await outbound.send(self._parts, self._history, post, to_console=to_console)

    def _notify(self, notice: Post) -> None:
        outbound.notify(self._parts, self._history, notice)
