"""Which of a turn's notes and hits of the index the asker is shown."""

from genie_agent.core import note_match
from genie_agent.root.knowledge.index.search import SOURCE
from genie_agent.root.ledger.events import Record, StepTaken
from genie_agent.root.ledger.history import History
from genie_agent.wire.post import EvalEvidence, Evidence, NoteEvidence, QuoteEvidence
from genie_agent.wire.results import Draft


def background(history: History, draft: Draft | None) -> list[Evidence]:
    """The first search's best hits, and a note that has the asker's error or that is cited."""
    found = history.evidence(this_turn=True)
    hits = [each for each in found if isinstance(each, QuoteEvidence) and each.source == SOURCE]
    errors = [each.result.stderr_tail for each in found if isinstance(each, EvalEvidence)]
    logs = [step.body["result"] for step in history.steps(this_turn=True) if _reads_a_log(step)]
    said = [history.question(), *errors[:1], *logs]
    notes = [each for each in found if isinstance(each, NoteEvidence)]
    cited = [note for note in notes if draft and _cites(draft, note)]
    matching = [n for n in notes if any(note_match.quotes_error(n.text, text) for text in said)]
    return [*hits[:1], *(cited or matching)[:1]]


def _reads_a_log(step: Record[StepTaken]) -> bool:
    is_roots = step.event.by_root and step.event.tool == "read"
    return is_roots and not step.body["arguments"].get("path", "").endswith(".nix")


def _cites(draft: Draft, note: NoteEvidence) -> bool:
    sources = {citation.source for citation in draft.evidence}
    marks = filter(None, (note.source, note_match.link(note.text)))
    return bool(sources & {note.source, note.title}) or any(mark in draft.answer for mark in marks)
