"""What code has found in a turn, in the few words that a small model can take in."""

from genie_agent.core import note_match
from genie_agent.core.text import head, without_middle
from genie_agent.root.access.rule_fixes import found_by_rules
from genie_agent.root.ledger.history import History
from genie_agent.wire.post import EvalEvidence, FixEvidence, NoteEvidence

_ERROR_SIZE, _NOTE_SIZE, _STEP_SIZE = 600, 900, 1500
_SAID_OTHERWISE = ("eval", "recall", "size", "clone")


def failure(history: History) -> EvalEvidence | None:
    """The turn's first evaluation that failed because of the code, or what the rules left of it."""
    evidence = [*found_by_rules(history), *history.evidence(this_turn=True)]
    found = (each for each in evidence if isinstance(each, EvalEvidence))
    return next((each for each in found if each.result.exit and not each.unfetched), None)


def is_repaired(history: History) -> bool:
    """Whether a rule's fix was verified before any model was called."""
    found = history.evidence(this_turn=True)
    return any(isinstance(each, FixEvidence) and each.verified for each in found)


def rules_have_a_patch(history: History) -> bool:
    """Verified, or as choices."""
    return any(isinstance(each, FixEvidence) and each.offered for each in found_by_rules(history))


def findings(history: History) -> dict[str, str]:
    """By source. Each says something that none of the others does."""
    steps = {
        step.event.tool: without_middle(step.body["result"], _STEP_SIZE)
        for step in history.steps(this_turn=True)
        if step.event.failed or step.event.tool not in _SAID_OTHERWISE
    }
    evidence, failed = history.evidence(this_turn=True), failure(history)
    notes = [each for each in evidence if isinstance(each, NoteEvidence)]
    if failed:
        notes = [n for n in notes if note_match.quotes_error(n.text, failed.result.stderr_tail)]
    found = {"note": _without_symptom(notes[0])} if notes else {}
    if failed:
        found["error"] = _error(failed.result.stderr_tail, has_lines="lines" in steps)
    elif evaluations := [each for each in evidence if isinstance(each, EvalEvidence)]:
        result = evaluations[0].result
        outcome = "It was not evaluated." if result.exit else "It evaluates."
        found["eval"] = without_middle(f"{outcome}\n{result.stderr_tail}".strip(), _ERROR_SIZE)
    return found | steps


def _error(trace: str, *, has_lines: bool) -> str:
    """The last message, less its excerpt of the file where more of that is shown."""
    lines = trace[max(trace.rfind("\nerror:"), 0) :].strip().split("\n")
    is_excerpt = (line.lstrip(" 0123456789").startswith("|") for line in lines)
    kept = (line for line, gone in zip(lines, is_excerpt, strict=True) if not (gone and has_lines))
    return without_middle("\n".join(line.strip() for line in kept), _ERROR_SIZE)


def _without_symptom(note: NoteEvidence) -> str:
    """The question or the error says that better. A small model cannot follow links either."""
    paragraphs = [p for p in note.text.split("\n\n") if not p.startswith(("**Symptom", "See:"))]
    return head("\n".join([note.title, *paragraphs]), _NOTE_SIZE)
