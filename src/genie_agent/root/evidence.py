"""Evidence in words. Code writes these from root's record, so no model can forge them."""

from genie_agent.core.text import code_block, code_span
from genie_agent.wire.post import EvalEvidence, Evidence, NoteEvidence, QuoteEvidence


def describe_evaluation(evaluation: EvalEvidence) -> str:
    result = evaluation.result
    target = code_span(f"{evaluation.flake}#{evaluation.attribute}".removesuffix("#"))
    outcome = "it succeeded" if result.exit == 0 else f"it failed with exit status {result.exit}"
    output = "\n".join(filter(None, (result.stderr_tail, result.stdout_tail)))
    paragraphs = [f"Evaluated {target} {evaluation.revision}: {outcome}."]
    paragraphs += [code_block(output)] if output else []
    return "\n\n".join(paragraphs + evaluation.remarks)


def describe_note(note: NoteEvidence, label: str = "Note") -> str:
    return f"{label} {code_span(note.source)}: {note.title}\n\n{note.text}"


def evidence_block(evidence: list[Evidence]) -> str:
    return "\n\n".join(["**Evidence**", *map(_describe, evidence)]) if evidence else ""


def _describe(item: Evidence) -> str:
    match item:
        case EvalEvidence():
            return describe_evaluation(item)
        case NoteEvidence():
            return describe_note(item, "Possibly related note")
        case QuoteEvidence():
            return f"Found in {code_span(item.source)}:\n\n{code_block(item.quote)}"
