"""From tier 1's draft to the turn's last post: check, rework, guard, post, escalate."""

import asyncio
import contextlib
from dataclasses import dataclass

from genie_agent.core.budget import MODEL_CALL
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.agent.findings import failure, rules_have_a_patch
from genie_agent.root.agent.probe import is_small
from genie_agent.root.agent.tier1 import Tier1
from genie_agent.root.ledger import events
from genie_agent.root.policy import escalation
from genie_agent.root.policy.settings import THRESHOLD, Settings
from genie_agent.root.policy.spending import Accounts
from genie_agent.root.posts import notices, outbound
from genie_agent.root.posts.activity import Activity
from genie_agent.root.posts.guard import GuardUnavailable
from genie_agent.root.posts.outbound import Blocked, Outbound
from genie_agent.root.tools.toolbox import Toolbox
from genie_agent.root.turn.code_at_fault import CodeAtFault
from genie_agent.root.turn.compose import Composer, as_unverified, no_answer_post
from genie_agent.root.turn.draft_check import DraftCheck
from genie_agent.root.turn.lessons import review_turn
from genie_agent.root.turn.name_check import NameCheck
from genie_agent.wire.post import FixEvidence, Post
from genie_agent.wire.results import Draft

_DRAFTS = 2
_WITHHELD = "My answer was withheld."
_UNEARNED_CONFIDENCE = 0.5
# Something to look at again, the reply, and the check on that.
_CALLS_FOR_REWORK = 3
_REWORK = (
    "A first draft failed an independent check: {}\n"
    "Its reasoning and its edits have been put aside. "
    "Take another way: read or evaluate before you claim."
)


@dataclass(frozen=True)
class Answering:
    settings: Settings
    accounts: Accounts
    tier1: Tier1
    toolbox: Toolbox
    composer: Composer
    draft_check: DraftCheck
    outbound: Outbound
    activity: Activity
    code_at_fault: CodeAtFault
    name_check: NameCheck

    async def draft_and_post(self, caller: Caller) -> None:
        history = caller.history
        if is_small(self.accounts(history)) and rules_have_a_patch(history):
            # The rules' own words are right, which that model's might not be.
            return await self.post_evidence_alone(caller, "")
        await self.code_at_fault.show_lines(caller)
        while (
            sum(each.event.kind == "answer" for each in history.in_turn(events.PostBlocked))
            < _DRAFTS
        ):
            draft = await self.name_check.checked(caller, await self.tier1.get_draft(caller))
            if draft is None:
                continue
            await self.code_at_fault.apply_code_blocks(caller, draft)
            draft = self._as_far_as_earned(caller, draft)
            try:
                post, outcome = await self._clear_and_verify(caller, draft)
            except Blocked as block:
                result = Outcome(f"Not posted: {block}\nReply once more, without that material.")
                self.toolbox.record_step(caller, "reply", draft.model_dump(), result, by_root=False)
                continue
            if outcome == "skipped" or (outcome == "supported" and not _patch_failed(post)):
                return self._finish(caller, post, draft)
            post = post.model_copy(update={"confidence": self._unearned(post.confidence or 0)})
            if outcome in ("supported", "unrelated"):
                return self._finish(caller, as_unverified(post, "unrelated"), draft)
            post = as_unverified(post, outcome)
            if outcome == "unavailable" or not self._start_rework(caller, post, draft):
                return self._finish(caller, post, draft, unverified=True)
        with history.ledger.transaction(durable=True):
            outbound.record(history, notices.WITHHELD)
            return review_turn(history, answered=False)

    def post_failed_draft(self, caller: Caller, *, late: bool = False) -> bool:
        """If a rework comes to nothing, the cleared draft before it is better than none."""
        history = caller.history
        for rework in history.in_turn(events.ReworkStarted):
            if rework.body and history.thread.still_sees(rework.position):
                post, draft = Post(**rework.body["post"]), Draft(**rework.body["draft"])
                self._finish(caller, post, draft, unverified=True, late=late)
                return True
        return False

    async def post_evidence_alone(self, caller: Caller, reason: str, *, late: bool = False) -> None:
        if self.post_failed_draft(caller, late=late):
            return
        post, with_evidence = (
            notices.no_answer(reason or _WITHHELD),
            no_answer_post(caller.history, reason),
        )
        if with_evidence.evidence:
            with contextlib.suppress(Blocked, GuardUnavailable):
                post = await self.outbound.clear(caller.history, with_evidence)
        self._finish(caller, post, None, late=late)

    async def _clear_and_verify(self, caller: Caller, draft: Draft) -> tuple[Post, str]:
        """The verifier runs beside guard-out, so it adds no call to the sequence."""
        post = await self.composer.answer_post(caller, draft)
        self.activity.report(caller.history.thread_id, "Checking the answer")
        verifying = asyncio.create_task(self.draft_check.verify_draft(caller, draft, post))
        try:
            return await self.outbound.clear(caller.history, post), await verifying
        finally:
            verifying.cancel()

    def _as_far_as_earned(self, caller: Caller, draft: Draft) -> Draft:
        """A small model is no judge of its own work, and its code is shown only if it evaluates."""
        small, answer = is_small(self.accounts(caller.history)), draft.answer
        if not small and self.draft_check.has_sources(caller, draft):
            return draft
        if small and failure(caller.history):
            answer = answer.partition("\n```")[0].strip() or answer
        confidence = self._unearned(draft.confidence)
        return draft.model_copy(update={"answer": answer, "confidence": confidence})

    def _unearned(self, claimed: float) -> float:
        """The confidence of an answer that nothing supports, which never spares it the expert."""
        threshold = self.settings.in_force(THRESHOLD)
        # Nothing is below a threshold of 0, which turns escalation by confidence off.
        is_too_high = 0 < threshold <= _UNEARNED_CONFIDENCE
        return min(claimed, threshold / 2 if is_too_high else _UNEARNED_CONFIDENCE)

    def _start_rework(self, caller: Caller, post: Post, draft: Draft) -> bool:
        history = caller.history
        forecast = self.accounts(history).forecast(
            _CALLS_FOR_REWORK, 0, calls_in_sequence=_CALLS_FOR_REWORK
        )
        if (
            history.in_turn(events.ReworkStarted)
            or is_small(self.accounts(history))  # It has no other way to take.
            or not history.decide(MODEL_CALL, forecast).allowed
        ):
            return False
        reason = history.in_turn(events.DraftVerified)[-1].body.get("reason", "")
        with history.ledger.transaction():
            history.record(
                events.ReworkStarted(), {"post": post.model_dump(), "draft": draft.model_dump()}
            )
            for tree in history.trees().values():
                if tree.changed:  # The patch goes with the reasoning that led to it.
                    history.record(events.WorktreeAdded(), vars(tree.unedited))
            self.toolbox.record_step(
                caller, "verification", {}, Outcome(_REWORK.format(reason)), by_root=True
            )
        return True

    def _finish(
        self,
        caller: Caller,
        post: Post,
        draft: Draft | None,
        *,
        unverified: bool = False,
        late: bool = False,
    ) -> None:
        """The asker always has tier 1's post first. Only fixed words are added to it."""
        history = caller.history
        if draft and is_small(self.accounts(history)):
            post = post.model_copy(update={"summary": f"{post.summary}\n\n{notices.WEAK_MODEL}"})
        if reason := escalation.reason_for(
            self.settings, history, draft, post, unverified=unverified, late=late
        ):
            post = post.model_copy(
                update={"summary": f"{post.summary}\n\n{notices.ESCALATING}".strip()}
            )
        with history.ledger.transaction(durable=True):
            outbound.record(history, post)
            review_turn(history, answered=draft is not None)
            if reason:
                escalation.after_post(self.settings, history, reason)


def _patch_failed(post: Post) -> bool:
    """Nix outranks the verifier."""
    fixes = [item for item in post.evidence or [] if isinstance(item, FixEvidence)]
    return bool(fixes) and not any(fix.offered for fix in fixes)
