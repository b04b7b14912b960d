"""Evidence in words. Code writes these from root's record, so no model can forge them."""

from genie_agent.core import note_match
from genie_agent.core.text import code_block, code_span, without_middle
from genie_agent.wire.post import EvalEvidence, Evidence, FixEvidence, NoteEvidence, QuoteEvidence

_ROLES = {
    "nixos": " as a NixOS module",
    "darwin": " as a nix-darwin module",
    "home": " as a Home Manager module",
    "package": " with `callPackage`",
    "overlay": " as an overlay",
}


def name_subject(evaluation: EvalEvidence) -> str:
    if evaluation.expression:
        return f"the expression {code_span(without_middle(evaluation.expression, 300))}"
    if evaluation.check:
        return f"the checks of {code_span(evaluation.flake)}"
    name = f"{evaluation.file or evaluation.flake}#{evaluation.attribute}".removesuffix("#")
    return code_span(name)


def summarise(evaluation: EvalEvidence) -> str:
    target, status = name_subject(evaluation), evaluation.result.exit
    if evaluation.unfetched:
        return f"Could not fetch {code_span(evaluation.unfetched)}, so {target} was not evaluated."
    if evaluation.apply:
        target += f" under {code_span(without_middle(evaluation.apply, 300))}"
    if evaluation.trusted:
        target += " (trusted)"
    role = _ROLES.get(evaluation.called_as, "")
    outcome = "it succeeded" if status == 0 else f"it failed with exit status {status}"
    return f"Evaluated {target} {evaluation.revision}{',' * bool(role)}{role}: {outcome}."


def describe_evaluation(evaluation: EvalEvidence) -> str:
    result = evaluation.result
    output = "\n".join(filter(None, (result.stderr_tail, result.stdout_tail)))
    paragraphs = [summarise(evaluation), *([code_block(output)] if output else [])]
    return "\n\n".join(paragraphs + evaluation.remarks)


def name_note(note: NoteEvidence) -> str:
    return f"Note {code_span(note.source)}: {note.title}"


def describe_note(note: NoteEvidence) -> str:
    return f"{name_note(note)}\n\n{note.text}"


def evidence_block(evidence: list[Evidence]) -> str:
    described = [_describe(item) for item in evidence if not isinstance(item, FixEvidence)]
    return "\n\n".join(["**Evidence**", *described]) if described else ""


def _describe(item: EvalEvidence | NoteEvidence | QuoteEvidence) -> str:
    match item:
        case EvalEvidence():
            return describe_evaluation(item)
        case NoteEvidence():
            link = note_match.link(item.text)
            return name_note(item) + (f" (<{link}>)" if link else "")
        case QuoteEvidence():
            return f"Found in {code_span(item.source)}:\n\n{code_block(item.quote)}"
