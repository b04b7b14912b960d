"""Between the `genie` command and root: notes, outcomes and transcripts."""

from typing import Annotated, Literal

from pydantic import Field

from genie_agent.wire.envelope import Body, Name, Shape
from genie_agent.wire.files import Snapshot

Scope = Literal["trusted", "public"]
NoteId = Annotated[int, Field(gt=0, lt=2**63)]
BankName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class ListNotes(Body):
    kind = "list_notes"


class NoteSummary(Shape):
    id: int
    state: Literal["candidate", "approved"]
    scope: Scope = Field(description="For a candidate, the widest that it can get")
    thread: str
    outcome: str
    title: str


class BankSummary(Shape):
    name: str
    scope: Scope
    notes: int


class NoteList(Body):
    kind = "note_list"
    notes: list[NoteSummary]
    banks: list[BankSummary]


class ShowNote(Body):
    kind = "show_note"
    id: NoteId


class EditNote(Body):
    kind = "edit_note"
    id: NoteId
    text: Annotated[str, Field(max_length=16384)]


class ApproveNote(Body):
    kind = "approve_note"
    id: NoteId
    scope: Scope | None = None


class RejectNote(Body):
    kind = "reject_note"
    id: NoteId


class ShownNote(Body):
    kind = "shown_note"
    note: NoteSummary
    text: str


class AddDocuments(Body):
    kind = "add_documents"
    source: Snapshot | Name = Field(description="The files, or a public repository")
    name: BankName | None = None
    scope: Scope = "trusted"


class DocumentsAdded(Body):
    kind = "documents_added"
    bank: BankSummary


class RemoveDocuments(Body):
    kind = "remove_documents"
    name: BankName


class ReadOutcomes(Body):
    kind = "read_outcomes"


class OutcomeGroup(Shape):
    name: str
    answers: int
    adopted: int
    corrected: int
    redone: int
    ignored: int
    tokens_each: int


class Uncovered(Shape):
    thread: str
    outcome: str
    question: str


class UncoveredError(Shape):
    error: str = Field(description="Its message, without names, paths and numbers")
    count: int
    thread: str = Field(description="The latest that had it")


class Success(Shape):
    """Of the latest answered questions whose text is still in the ledger."""

    questions: int = 0
    reproduced: int = 0
    repaired: int = Field(default=0, description="With a fix that a rule verified")
    accepted: int = 0
    escalated: int = 0
    uncovered_errors: list[UncoveredError]


class OutcomeReport(Body):
    kind = "outcome_report"
    latest: Success
    by_kind: list[OutcomeGroup]
    by_week: list[OutcomeGroup]
    by_confidence: list[OutcomeGroup]
    uncovered: list[Uncovered]
    unreadable: int = Field(description="Uncovered questions left out because the archive fails")


class Export(Body):
    kind = "export"
    after: str = Field(default="", description="The last thread of the page before")


class Transcript(Shape):
    thread: str
    text: str = Field(description="Empty if it has been erased, or cannot be read")
    problem: str | None = None


class Exported(Body):
    kind = "exported"
    transcripts: list[Transcript] = Field(description="Empty after the last page")
