"""One message's way from the ledger to a post. Each step skips what a restart finds recorded."""

import asyncio
import contextlib

import structlog

from genie_agent.root import inbound, notices, outbound
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.compose import answer_post, no_answer_post
from genie_agent.root.experts import decision
from genie_agent.root.groundwork import gather_evidence
from genie_agent.root.guard import GuardUnavailable
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.outbound import Blocked
from genie_agent.root.parts import Parts
from genie_agent.root.rooms import reading
from genie_agent.root.screening import screen
from genie_agent.root.steps import carry_out_approved, record_step
from genie_agent.root.tier1 import NoDraft, get_draft
from genie_agent.root.toolkit import Outcome, ToolContext
from genie_agent.wire.envelope import Refused
from genie_agent.wire.post import Post
from genie_agent.wire.results import Draft

log = structlog.get_logger()

_DRAFTS = 2
# A message that brings root down each time must not do so for ever.
_STARTS = 8


class Turn:
    def __init__(self, parts: Parts, history: History) -> None:
        self._parts = parts
        self._history = history
        self._tools = ToolContext(parts, history)

    async def run(self) -> None:
        """Ends with exactly one post that settles the message, unless it is cancelled."""
        timeout_s = self._parts.config.limits.turn_timeout_s
        try:
            async with asyncio.timeout(timeout_s):
                self._begin()
                approved = self._history.in_turn(events.ActionApproved)
                await (self._act(approved[0].event.wait) if approved else self._answer())
        except GuardUnavailable:
            outbound.record(self._history, notices.GUARD_UNAVAILABLE)
        except NoDraft as obstacle:
            await self._post_evidence_alone(str(obstacle))
        except CannotRecord:
            raise  # The scheduler takes the turn up again.
        except Refused as refusal:
            outbound.record(self._history, notices.no_answer(f"Cause: {refusal}"))
        except TimeoutError:
            await self._post_evidence_alone(
                f"It took over {timeout_s:g} s (`limits.turn_timeout_s`)."
            )
        except Exception as error:
            log.exception("turn failed")
            self._history.record(events.Incident(f"the turn raised {type(error).__name__}"))
            outbound.record(self._history, notices.no_answer("I met an internal error."))

    async def _answer(self) -> None:
        parts, history, message = self._parts, self._history, self._history.arrival.body
        with contextlib.suppress(ArchiveError):  # An answer without the past is better than none.
            await parts.archivist.bring_back(history.thread_id)
        for line in await reading.earlier_lines(parts, history, message):
            inbound.overhear(parts, history, line)
        if not await screen(parts, history):
            return outbound.record(history, notices.REJECTED)
        if problem := await reading.fetch_attachments(parts, history):
            return outbound.record(history, notices.declined(problem))
        await gather_evidence(self._tools, message)
        return await self._draft_and_post()

    async def _act(self, wait: int) -> None:
        """Carries out an approved action. Tier 1 goes on with the result, unless that says all."""
        history = self._history
        request = self._parts.ledger.at(wait, events.WaitOpened).body
        if not (request and history.thread.still_sees(wait)):
            return outbound.record(history, notices.APPROVAL_VOID)
        if not history.steps(this_turn=True):
            outcome = await carry_out_approved(self._tools, request["tool"], request["action"])
            if outcome.notice:
                return outbound.record(history, outcome.notice)
            record_step(self._tools, request["tool"], {}, outcome, by_root=True)
        return await self._draft_and_post()

    def _begin(self) -> None:
        ledger, history = self._parts.ledger, self._history
        on_purpose = (events.ThreadFell, events.TextWithdrawn)
        restarts = len(ledger.read(history.thread_id, *on_purpose, after=history.arrival.position))
        if len(history.in_turn(events.TurnStarted)) - restarts >= _STARTS:
            raise NoDraft("My work on it was interrupted too often.")
        self._history.record(events.TurnStarted())
        self._parts.workers.acquire(self._history.thread_id)  # It starts while the guard reads.

    async def _draft_and_post(self) -> None:
        while self._blocked_answers() < _DRAFTS:
            draft = await get_draft(self._tools)
            try:
                return await self._post_and_escalate(await answer_post(self._tools, draft), draft)
            except Blocked as block:
                result = Outcome(f"Not posted: {block}\nReply once more, without that material.")
                record_step(self._tools, "reply", draft.model_dump(), result, by_root=False)
        return outbound.record(self._history, notices.WITHHELD)

    def _blocked_answers(self) -> int:
        return sum(
            each.event.kind == "answer" for each in self._history.in_turn(events.PostBlocked)
        )

    async def _post_evidence_alone(self, reason: str) -> None:
        post = no_answer_post(self._history, reason)
        if post.evidence:
            with contextlib.suppress(Blocked, GuardUnavailable):
                return await self._post_and_escalate(post, None)
        return await self._post_and_escalate(notices.no_answer(reason), None, is_fixed=True)

    async def _post_and_escalate(
        self, post: Post, draft: Draft | None, *, is_fixed: bool = False
    ) -> None:
        """The asker always has tier 1's post first."""
        parts, history = self._parts, self._history
        if reason := decision.reason_for(parts, history, draft, post):
            post = post.model_copy(
                update={"summary": f"{post.summary}\n\n{notices.ESCALATING}".strip()}
            )
        if not is_fixed:
            parts.activity.report(history.thread_id, "Checking the answer")
            post = await outbound.clear(parts, history, post)
        with parts.ledger.transaction(durable=True):
            outbound.record(history, post)
            if reason:
                decision.after_post(parts, history, reason)
