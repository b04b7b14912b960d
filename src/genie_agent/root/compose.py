"""Builds the post for a turn: the model's words, with root's evidence beside them."""

from genie_agent.core.text import code_span, one_line
from genie_agent.root import notices
from genie_agent.root.citations import is_supported
from genie_agent.root.evidence import evidence_block
from genie_agent.root.history import History
from genie_agent.root.toolkit import ToolContext
from genie_agent.wire.post import EvalEvidence, Evidence, NoteEvidence, Post, QuoteEvidence
from genie_agent.wire.results import Draft

_UNSUPPORTED_CONFIDENCE = 0.5
_EVALUATIONS_SHOWN = 3
_CITATIONS_CHECKED = 8


async def answer_post(context: ToolContext, draft: Draft) -> Post:
    confidence, gaps = draft.confidence, [one_line(gap) for gap in draft.gaps]
    gaps += _not_evaluated(context.history)
    evidence = _turn_evidence(context.history)
    shown = one_line(evidence_block(evidence))
    for citation in draft.evidence[:_CITATIONS_CHECKED]:
        if not await is_supported(context, citation):
            confidence = min(confidence, _UNSUPPORTED_CONFIDENCE)
            gaps.append(f"A quote attributed to {code_span(citation.source[:100])} is not there.")
        elif one_line(citation.quote) not in shown:
            evidence.append(QuoteEvidence(source=citation.source, quote=citation.quote))
    gaps = list(dict.fromkeys(gaps))
    summary = [f"**Confidence:** {confidence:.0%}"]
    summary += ["**Gaps:**\n" + "\n".join(f"- {gap}" for gap in gaps)] if gaps else []
    summary += [notices.WEAK_MODEL] if context.parts.weak_model else []
    return Post(
        kind="answer",
        body=draft.answer,
        summary="\n\n".join(summary),
        details=evidence_block(evidence),
        confidence=confidence,
        gaps=gaps,
        evidence=evidence,
    )


def no_answer_post(history: History, reason: str) -> Post:
    """What root found out is worth having even when tier 1 made nothing of it."""
    evidence = _turn_evidence(history)
    details = {"details": evidence_block(evidence), "evidence": evidence or None}
    return notices.no_answer(reason).model_copy(update=details)


def _not_evaluated(history: History) -> list[str]:
    """The asker is told why, whether or not the model passes it on."""
    steps = [step for step in history.steps(this_turn=True) if step.event.by_root]
    return [
        f"The flake was not evaluated. {one_line(step.body['result'])}"
        for step in steps
        if step.event.tool == "eval" and not step.body["evidence"]
    ]


def _turn_evidence(history: History) -> list[Evidence]:
    found = history.evidence(this_turn=True)
    latest = {(e.flake, e.attribute): e for e in found if isinstance(e, EvalEvidence)}
    evaluations = list(latest.values())
    # The first is the one that the asker named.
    del evaluations[1 : 1 - _EVALUATIONS_SHOWN]
    notes = [item for item in found if isinstance(item, NoteEvidence)]
    return [*evaluations, *notes[:1]]
