"""The turn in which tier 1 supports a doubted claim, or withdraws it."""

import contextlib

from genie_agent.core.text import code_block, code_span, without_middle
from genie_agent.root import notices, outbound
from genie_agent.root.citations import is_supported
from genie_agent.root.compose import answer_post
from genie_agent.root.doubter import precision
from genie_agent.root.guard import GuardUnavailable
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.outbound import Blocked
from genie_agent.root.steps import record_step
from genie_agent.root.tier1 import NoDraft, get_draft
from genie_agent.root.toolkit import Outcome, ToolContext
from genie_agent.wire.post import Post
from genie_agent.wire.results import Draft
from genie_agent.wire.worker import Said

_MARK = "withdrawn"
_TASK = Said(
    sender="Genie",
    text=(
        "A checker doubts your last answer; its question is above, and may be mistaken. If your "
        "claim holds, reply with exact quotes that support it in `evidence`. If it does not, begin "
        f'your answer with "{_MARK.capitalize()}:" and tell the asker what was wrong.'
    ),
)
_HEADING = "**Correction.** I withdraw a claim of my last answer."
_UNEXPLAINED = notices.plain(f"{_HEADING} Please do not rely on that answer.")
_ENDINGS = {
    "withdrawn": "Tier 1 withdrew the claim, and I have posted a correction.",
    "supported": "Tier 1 cited support, which I have checked.",
    "unsettled": "Tier 1 neither withdrew the claim nor cited anything that I could find.",
}
_QUOTES_CHECKED = 16
_SHOWN_SIZE = 2000


async def follow_up(context: ToolContext, answer: int) -> None:
    parts, history = context.parts, context.history
    question = history.arrival.body.get("text")
    overtaken = len(parts.ledger.views.pending(history.thread_id)) > 1
    if overtaken or not (question and parts.config.doubter.enabled):
        history.record(events.TurnEnded())
        return
    if not history.steps(this_turn=True):
        record_step(context, "doubt", {}, Outcome(question, screened=True), by_root=True)
    draft = None
    with contextlib.suppress(NoDraft):
        draft = await get_draft(context, _TASK)
    # A correction belongs to the asker's message: it replies to it, and is erased with it.
    doubted = History(parts.ledger, history.thread_id, parts.ledger.at(answer, events.Posted).turn)
    outcome = await _outcome(ToolContext(parts, doubted), draft) if draft else "unsettled"
    correction = await _correction(context, draft) if draft and outcome == "withdrawn" else None
    exchange = await _exchange(context, question, draft)
    with parts.ledger.transaction(durable=True):
        history.record(events.DoubtSettled(answer, outcome), draft.model_dump() if draft else None)
        if correction:
            outbound.record(doubted, correction, ends_turn=False)
        heading = f"The doubter questioned an answer in thread {code_span(history.thread_id)}."
        outbound.tell_owner(parts, history, f"{heading} {_ENDINGS[outcome]}\n\n{exchange}")
        precision.mute_if_low(parts, history)
        history.record(events.TurnEnded())


async def _outcome(context: ToolContext, draft: Draft) -> str:
    if _retraction(draft) is not None:
        return "withdrawn"
    found = [await is_supported(context, each) for each in draft.evidence[:_QUOTES_CHECKED]]
    return "supported" if found and all(found) else "unsettled"


def _retraction(draft: Draft) -> str | None:
    """What follows the mark, which models also write in bold or as a heading."""
    start = draft.answer.lstrip("*_# \n")
    return start[len(_MARK) :].lstrip("*_:. \n") if start.lower().startswith(_MARK) else None


async def _correction(context: ToolContext, draft: Draft) -> Post:
    words = f"{_HEADING}\n\n{_retraction(draft)}".strip()
    post = await answer_post(context, draft.model_copy(update={"answer": words}))
    try:
        return await outbound.clear(context.parts, context.history, post)
    except (Blocked, GuardUnavailable):
        return _UNEXPLAINED


async def _exchange(context: ToolContext, question: str, draft: Draft | None) -> str:
    said = [question]
    if draft:
        quotes = (f"{each.source}: {each.quote}" for each in draft.evidence)
        said.append(without_middle("\n\n".join([draft.answer, *quotes]), _SHOWN_SIZE))
    post = notices.plain("\n\n".join(map(code_block, said)))
    try:
        return (await outbound.clear(context.parts, context.history, post)).body
    except (Blocked, GuardUnavailable):
        return "My guard did not pass the exchange. `genie log` has it."
