"""Approvals: a tool's action waits, with its exact parameters, until the right people agree."""

from typing import Any

from genie_agent.core import rules
from genie_agent.root import objections, outbound, waits
from genie_agent.root.guard import GuardUnavailable
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Record, WaitOpened
from genie_agent.root.outbound import Blocked
from genie_agent.root.parts import Parts
from genie_agent.root.toolkit import Outcome, ToolContext, ToolError
from genie_agent.wire.post import Post

_NONE_OPEN = "Nothing here is waiting for approval."


async def request(
    context: ToolContext,
    tool: str,
    action: dict[str, Any],
    heading: str,
    details: str = "",
    *,
    asker_agrees: bool = False,
) -> Outcome:
    """Posts the request and opens its wait. The tool's `on_approval` later gets `action`.

    `heading` and `details` must show all of the action, since that is what guard-out judges.
    """
    parts, history = context.parts, context.history
    if isinstance(history.arrival.event, events.Prompted):
        raise ToolError("Nobody can approve that in this turn. Go on without it.")
    # With one at a time, `!approve` cannot be made to mean another request than the one just read.
    if _open_request(history):
        raise ToolError("An earlier request still waits for approval. Tell the asker, and reply.")
    verdict = history.decide(rules.APPROVAL, _facts(parts, history, asker_agrees, []))
    summary = f"{verdict.reason} `!approve` or 🔓 agrees, and `!deny` refuses."
    shown = f"{heading}\n\n{details}".strip()
    post = Post(kind="approval_request", body=shown, summary=summary)
    try:
        post = await outbound.clear(parts, history, post)
    except Blocked:
        raise ToolError("The guard did not pass this request, so it was not made.") from None
    except GuardUnavailable:
        raise ToolError("The guard is unavailable, so the request was not made.") from None
    # The way out and the ledger both clean what they are given. Then what is shown, what is
    # stored and what was meant would differ.
    if post.body != shown.replace("\r\n", "\n") or parts.redactor.redact_json(action) != action:
        raise ToolError("That holds a secret or control characters, so it cannot be approved.")
    with parts.ledger.transaction(durable=True):
        body = {"tool": tool, "action": action, "asker_agrees": asker_agrees}
        waits.open_wait(history, waits.APPROVAL, parts.config.limits.approval_wait_s, body)
        outbound.record(history, post, ends_turn=False)
    return Outcome(
        f"Not done yet: approval was requested. {verdict.reason} Reply to the asker now."
    )


def approve(parts: Parts, history: History) -> str | None:
    """The effect of `!approve`. With no words to say, the control's turn carries the action out."""
    wait = _open_request(history)
    # The request's post comes straight after its wait. A reaction to anything else means nothing.
    target = parts.ledger.at(history.turn or 0, events.ControlUsed).event.target
    if wait is None or target not in (None, wait.position + 1):
        return _NONE_OPEN
    objection = objections.made(history, wait)
    agreed = _agreed(parts, history, wait, objection.position if objection else 0)
    trusted = [sender for sender in agreed if parts.config.profile(sender).tier == "trusted"]
    if trusted and not objection and (words := objections.make(parts, history, wait)):
        return words
    if objection and trusted == [history.arrival.event.sender] == agreed[-1:]:
        history.record(events.Overruled(objection.position, trusted[0]))
    verdict = history.decide(
        rules.APPROVAL, _facts(parts, history, wait.body["asker_agrees"], agreed)
    )
    if not verdict.allowed:
        return verdict.reason
    history.record(events.WaitEnded(wait.position, "resolved"))
    history.record(
        events.ActionApproved(wait.position, History(parts.ledger, wait.thread, wait.turn).sender)
    )
    return None


def deny(_parts: Parts, history: History) -> str:
    if _open_request(history) is None:
        return _NONE_OPEN
    waits.end_all(history, "cancelled", waits.APPROVAL)
    return "Denied. I will not do it."


def _agreed(
    parts: Parts, history: History, wait: Record[WaitOpened], objected_at: int
) -> list[str]:
    """A trusted person's approval from before an objection no longer counts."""
    used = parts.ledger.read(history.thread_id, events.ControlUsed, after=wait.position)
    return [
        each.event.sender
        for each in used
        if each.event.control == "approve" and each.event.target in (None, wait.position + 1)
        if each.position > objected_at or parts.config.profile(each.event.sender).tier != "trusted"
    ]


def _open_request(history: History) -> Record[WaitOpened] | None:
    """One from before a fall or an erasure is void, since what it was about is gone."""
    for wait in history.ledger.views.open_waits(history.thread_id, waits.APPROVAL):
        opened = history.ledger.at(wait.position, WaitOpened)
        if opened.body and history.thread.still_sees(wait.position):
            return opened
        history.record(events.WaitEnded(wait.position, "cancelled"))
    return None


def _facts(parts: Parts, history: History, asker_agrees: bool, agreed: list[str]) -> rules.Approval:
    profiles, thread = [parts.config.profile(sender) for sender in agreed], history.thread
    return rules.Approval(
        needs_asker=asker_agrees,
        by_asker=any(thread.asker in profile.ids for profile in profiles),
        by_trusted=any(profile.tier == "trusted" for profile in profiles),
        tier=thread.tier,
    )
