"""Policy points, each with its facts and its pure rules. Spending is in `budget` and `gates`."""

from dataclasses import dataclass

from genie_agent.core.policy import ALLOW, Point, Verdict, deny
from genie_agent.core.trust import TRUSTED

_NO_JAIL = "This host has no jail, so only trusted threads may evaluate."


@dataclass(frozen=True)
class Use:
    """How much of a limit is taken."""

    used: int
    limit: int

    @property
    def left(self) -> int:
        return self.limit - self.used


@dataclass(frozen=True)
class Inbound:
    admitted: bool
    size: Use
    queued: Use
    active_threads: Use
    # Each is None where no such limit applies.
    senders_questions: Use | None
    threads_questions: Use | None


def admission(message: Inbound) -> Verdict:
    return ALLOW if message.admitted else deny("Sorry, here I only answer people on my list.")


def rate_limit(message: Inbound) -> Verdict:
    if message.senders_questions is None or message.senders_questions.left > 0:
        return ALLOW
    return deny(
        f"You have reached your limit of {message.senders_questions.limit} questions in a short "
        "time (`limits.public_questions`, or your profile's). Please ask again in a few minutes."
    )


def thread_length(message: Inbound) -> Verdict:
    if message.threads_questions is None or message.threads_questions.left > 0:
        return ALLOW
    return deny(
        f"This thread has had {message.threads_questions.limit} questions "
        "(`limits.thread_questions`), so I stop here. Please start a new one."
    )


def message_size(message: Inbound) -> Verdict:
    if message.size.left >= 0:
        return ALLOW
    return deny(
        f"That message has {message.size.used:,} bytes, and the limit is {message.size.limit:,} "
        "(`limits.message_size`). Please send the part around the error."
    )


def thread_queue(message: Inbound) -> Verdict:
    if message.queued.left > 0:
        return ALLOW
    return deny(
        f"{message.queued.used} messages are already waiting in this thread "
        "(`limits.queued_messages`). Please wait for their answers."
    )


def capacity(message: Inbound) -> Verdict:
    if message.queued.used or message.active_threads.left > 0:
        return ALLOW
    return deny("I am at capacity (`limits.active_threads`). Please ask again in a few minutes.")


ADMISSION = "admission"
RATE_LIMIT = "rate_limit"
THREAD_LENGTH = "thread_length"
MESSAGE_SIZE = "message_size"
INBOUND = Point(
    "inbound",
    {
        ADMISSION: admission,
        RATE_LIMIT: rate_limit,
        THREAD_LENGTH: thread_length,
        MESSAGE_SIZE: message_size,
        "thread_queue": thread_queue,
        "capacity": capacity,
    },
)


@dataclass(frozen=True)
class ScheduledRun:
    unfinished_runs: int
    active_threads: Use


def one_run_at_a_time(run: ScheduledRun) -> Verdict:
    return deny("The last run has not finished.") if run.unfinished_runs else ALLOW


def askers_first(run: ScheduledRun) -> Verdict:
    return ALLOW if run.active_threads.left > 0 else deny("Genie is at capacity.")


SCHEDULE = Point("schedule", {"one_run_at_a_time": one_run_at_a_time, "askers_first": askers_first})


@dataclass(frozen=True)
class ControlUse:
    control: str
    # `anyone`, `asker` or `trusted`. Each includes the next.
    open_to: str
    admitted: bool
    is_asker: bool
    tier: str
    recent: Use | None


def entitlement(use: ControlUse) -> Verdict:
    as_asker = use.is_asker and use.open_to == "asker"
    if use.admitted and (use.tier == TRUSTED or as_asker or use.open_to == "anyone"):
        return ALLOW
    return deny("That control is not yours to use in this thread.")


def control_flood(use: ControlUse) -> Verdict:
    if use.recent is None or use.recent.left > 0:
        return ALLOW
    return deny("You have used many controls in a short time. Please wait a few minutes.")


CONTROL = Point("control", {"entitlement": entitlement, "control_flood": control_flood})


@dataclass(frozen=True)
class ToolCall:
    tool: str
    offered: bool
    calls: Use
    identical_before: int
    needs_jail: bool
    jailed: bool
    tier: str


def offered_tools(call: ToolCall) -> Verdict:
    return ALLOW if call.offered else deny("That tool is not granted here.")


def tool_budget(call: ToolCall) -> Verdict:
    if call.calls.left > 0:
        return ALLOW
    return deny(f"This turn's {call.calls.limit} tool calls are used up (`limits.tool_calls`).")


def tool_loop(call: ToolCall) -> Verdict:
    return ALLOW if call.identical_before < 2 else deny("That exact call has been made twice.")


def jail_or_trust(call: ToolCall) -> Verdict:
    if not call.needs_jail or call.jailed or call.tier == TRUSTED:
        return ALLOW
    return deny(_NO_JAIL)


TOOL_BUDGET = "tool_budget"
TOOL_LOOP = "tool_loop"
TOOL_CALL = Point(
    "tool_call",
    {
        "offered_tools": offered_tools,
        TOOL_BUDGET: tool_budget,
        TOOL_LOOP: tool_loop,
        "jail_or_trust": jail_or_trust,
    },
)


@dataclass(frozen=True)
class Evaluation:
    asks_for_trust: bool
    approved: bool
    jailed: bool
    tier: str


def trust_clamp(evaluation: Evaluation) -> Verdict:
    if not evaluation.asks_for_trust or evaluation.approved or evaluation.tier == TRUSTED:
        return ALLOW
    return Verdict("pending", "A trusted evaluation in a public thread needs approval.")


def evaluation_jail(evaluation: Evaluation) -> Verdict:
    return ALLOW if evaluation.jailed or evaluation.tier == TRUSTED else deny(_NO_JAIL)


EVALUATION = Point("evaluation", {"trust_clamp": trust_clamp, "evaluation_jail": evaluation_jail})


@dataclass(frozen=True)
class Approval:
    needs_asker: bool
    by_asker: bool
    by_trusted: bool
    tier: str


def consent(approval: Approval) -> Verdict:
    """In a trusted thread, the asker's own agreement is enough for what is done in their name."""
    askers_own = approval.needs_asker and approval.tier == TRUSTED
    missing = ["the asker"] if approval.needs_asker and not approval.by_asker else []
    missing += [] if approval.by_trusted or askers_own else ["a trusted person"]
    return (
        Verdict("pending", f"It needs approval from {' and '.join(missing)}.") if missing else ALLOW
    )


APPROVAL = Point("approval", {"consent": consent})


@dataclass(frozen=True)
class Recall:
    bank: str
    bank_scope: str
    tier: str


def bank_scope(recall: Recall) -> Verdict:
    if recall.bank_scope == "public" or recall.tier == TRUSTED:
        return ALLOW
    return deny("That bank is for trusted threads.")


RECALL = Point("recall", {"bank_scope": bank_scope})


@dataclass(frozen=True)
class Escalation:
    tier: str
    draft_taken: bool
    # None if that tier has no expert.
    tiers_day: Use | None
    # None for a trusted sender.
    askers_day: Use | None


def expert_configured(escalation: Escalation) -> Verdict:
    if escalation.tiers_day:
        return ALLOW
    return deny(f"No expert is configured for {escalation.tier} threads. `!human` calls my owner.")


def once_for_each_draft(escalation: Escalation) -> Verdict:
    return deny("That answer has gone to the expert already.") if escalation.draft_taken else ALLOW


def daily_caps(escalation: Escalation) -> Verdict:
    caps = {
        f"experts.{escalation.tier}.daily_cap": escalation.tiers_day,
        "experts.daily_cap_per_public_asker": escalation.askers_day,
    }
    reached = [key for key, use in caps.items() if use and use.left <= 0]
    return (
        deny(f"Sorry, expert unavailable: today's reviews are used up (`{reached[0]}`).")
        if reached
        else ALLOW
    )


ESCALATION = Point(
    "escalation",
    {
        "expert_configured": expert_configured,
        "once_for_each_draft": once_for_each_draft,
        "daily_caps": daily_caps,
    },
)


@dataclass(frozen=True)
class Outbound:
    verdict: str
    console_thread: bool
    console_message: bool


def guard_out_passed(post: Outbound) -> Verdict:
    exempt = post.verdict == "skipped" and post.console_thread and post.console_message
    return ALLOW if post.verdict == "pass" or exempt else deny("Guard-out did not pass it.")


OUTBOUND = Point("outbound", {"guard_out_passed": guard_out_passed})


@dataclass(frozen=True)
class Completion:
    size: Use


def says_something(draft: Completion) -> Verdict:
    return ALLOW if draft.size.used else deny("The answer is empty.")


def answer_size(draft: Completion) -> Verdict:
    if draft.size.left >= 0:
        return ALLOW
    return deny(f"The draft is over {draft.size.limit:,} bytes (`limits.answer_size`).")


COMPLETION = Point("completion", {"says_something": says_something, "answer_size": answer_size})
