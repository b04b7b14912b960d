"""Decides on an escalation. To escalate is to open a wait; `experts/queue.py` does the rest."""

from genie_agent.core import budget, rules
from genie_agent.core.policy import Verdict
from genie_agent.root.ledger import events, waits
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import THRESHOLD, Settings
from genie_agent.root.posts import notices, outbound
from genie_agent.wire.post import Post
from genie_agent.wire.results import Draft

DAY_S = 24 * 3600


def is_configured(settings: Settings, history: History) -> bool:
    return history.thread.expert_tier in settings.config.experts.by_tier


def reason_for(
    settings: Settings,
    history: History,
    draft: Draft | None,
    post: Post,
    *,
    unverified: bool,
    late: bool,
) -> str | None:
    """Why tier 1's post needs the expert, if it does and there is one.

    `late` says that the turn ran out of time, which a long wait for a slot is enough to cause.
    """
    if not is_configured(settings, history) or late or _met_overload(history):
        return None
    if draft is None:
        return None if post.kind == "answer" else "no_answer"  # The rules may have one.
    if unverified:
        return "unverified"
    if draft.escalate_forced:
        return "forced"
    if any(step.event.tool == "escalate" for step in history.steps(this_turn=True)):
        return "tool"
    threshold = settings.in_force(THRESHOLD)
    return "confidence" if (post.confidence or 0) < threshold else None


def _met_overload(history: History) -> bool:
    """Under load every turn would go to the expert, and the day's quota with them."""
    for record in history.in_turn(events.ModelCalled, events.PolicyDecided):
        match record.event:
            case events.ModelCalled(busy=True) | events.PolicyDecided(rule=budget.TIME_BUDGET):
                return True
    return False


def after_post(settings: Settings, history: History, reason: str) -> None:
    """Call it in the post's own transaction, so that no crash can come between them."""
    if not (verdict := _escalate(settings, history, reason, history.sender)).allowed:
        outbound.record(history, notices.plain(verdict.reason), ends_turn=False)


def deeper(settings: Settings, history: History) -> str:
    """The effect of 🔍."""
    verdict = _escalate(settings, history, "asked", history.sender)
    return "I am asking the expert." if verdict.allowed else verdict.reason


def caps(settings: Settings, history: History, sender: str, draft_taken: bool = False) -> Verdict:
    experts, tier = settings.config.experts, history.thread.expert_tier
    expert, profile = experts.by_tier.get(tier), settings.config.profile(sender)
    recent = history.ledger.views.escalations_since(history.ledger.clock() - DAY_S)
    own = sum(by in profile.ids for _, by in recent)
    facts = rules.Escalation(
        tier=tier,
        draft_taken=draft_taken,
        tiers_day=rules.Use(sum(to == tier for to, _ in recent), expert.daily_cap)
        if expert
        else None,
        askers_day=None
        if profile.tier == "trusted"
        else rules.Use(own, experts.daily_cap_per_public_asker),
    )
    return history.decide(rules.ESCALATION, facts)


def _escalate(settings: Settings, history: History, reason: str, sender: str) -> Verdict:
    ledger, thread = history.ledger, history.thread
    asked = {each.turn for each in ledger.read(thread.id, events.MessageAdmitted) if each.body}
    asked |= {each.turn for each in ledger.read(thread.id, events.ActionApproved)}
    drafts = [
        post
        for post in ledger.read(thread.id, events.Posted)
        if post.body
        and post.event.ends_turn
        and post.turn in asked
        and post.event.kind != "refusal"
    ]
    draft = drafts[-1] if drafts else None
    taken = {each.event.draft for each in ledger.read(thread.id, events.Escalated)}
    verdict = caps(
        settings, history, sender, draft_taken=draft is not None and draft.position in taken
    )
    if not verdict.allowed:
        return verdict
    if draft is None:
        return Verdict("deny", "There is no answer here yet for the expert to review.")
    about = History(ledger, thread.id, draft.turn)
    wait = waits.open_wait(
        about, waits.EXPERT, settings.config.experts.by_tier[thread.expert_tier].reply_timeout_s
    )
    about.record(events.Escalated(wait, draft.position, reason, sender, thread.expert_tier))
    return verdict
