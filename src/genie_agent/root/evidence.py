"""Evidence in words. Code writes these from root's record, so no model can forge them."""

from genie_agent.core.text import code_block, code_span, without_middle
from genie_agent.wire.post import EvalEvidence, Evidence, FixEvidence, NoteEvidence, QuoteEvidence


def describe_evaluation(evaluation: EvalEvidence) -> str:
    result = evaluation.result
    target = code_span(f"{evaluation.flake}#{evaluation.attribute}".removesuffix("#"))
    if evaluation.expression:
        target = f"the expression {code_span(without_middle(evaluation.expression, 300))}"
    elif evaluation.check:
        target = f"the checks of {code_span(evaluation.flake)}"
    if evaluation.apply:
        target += f" under {code_span(without_middle(evaluation.apply, 300))}"
    if evaluation.trusted:
        target += " (trusted)"
    outcome = "it succeeded" if result.exit == 0 else f"it failed with exit status {result.exit}"
    output = "\n".join(filter(None, (result.stderr_tail, result.stdout_tail)))
    paragraphs = [f"Evaluated {target} {evaluation.revision}: {outcome}."]
    paragraphs += [code_block(output)] if output else []
    return "\n\n".join(paragraphs + evaluation.remarks)


def name_note(note: NoteEvidence, label: str = "Note") -> str:
    return f"{label} {code_span(note.source)}: {note.title}"


def describe_note(note: NoteEvidence, label: str = "Note") -> str:
    return f"{name_note(note, label)}\n\n{note.text}"


def evidence_block(evidence: list[Evidence]) -> str:
    described = [_describe(item) for item in evidence if not isinstance(item, FixEvidence)]
    return "\n\n".join(["**Evidence**", *described]) if described else ""


def _describe(item: EvalEvidence | NoteEvidence | QuoteEvidence) -> str:
    match item:
        case EvalEvidence():
            return describe_evaluation(item)
        case NoteEvidence():
            return describe_note(item, "Possibly related note")
        case QuoteEvidence():
            return f"Found in {code_span(item.source)}:\n\n{code_block(item.quote)}"
