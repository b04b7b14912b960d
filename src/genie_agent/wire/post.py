"""What Genie says to an asker, the same for every channel."""

from typing import Literal

from pydantic import Field

from genie_agent.wire.envelope import Shape
from genie_agent.wire.results import EvalResult

PostKind = Literal["answer", "expert_review", "refusal", "notice", "approval_request"]


class EvalEvidence(Shape):
    type: Literal["eval"] = "eval"
    flake: str
    attribute: str
    expression: str = ""
    check: bool = False
    apply: str = ""
    stub_secrets: bool = False
    trusted: bool = False
    revision: str
    stubbed: list[str] = Field(default_factory=list)
    file: str = Field(default="", description="What was evaluated where there is no flake")
    called_as: str = ""
    release: str = ""
    update: str = Field(default="", description="An input that was updated for this evaluation")
    system: str = ""
    inputs: dict[str, str] = Field(default_factory=dict, description="Content hashes by name")
    unfetched: str = Field(default="", description="The input whose failed fetch ended the attempt")
    result: EvalResult
    remarks: list[str]


class NoteEvidence(Shape):
    type: Literal["note"] = "note"
    title: str
    text: str
    source: str


class QuoteEvidence(Shape):
    type: Literal["quote"] = "quote"
    source: str
    quote: str


class FixEvidence(Shape):
    type: Literal["fix"] = "fix"
    flake: str
    file: str = ""
    attribute: str
    diff: str = Field(description="Empty unless the patch is offered, and can be shown as a diff")
    verified: bool
    withheld_because: str | None
    offered: bool = Field(default=True, description="False unless the patched files evaluate")
    in_words: str = Field(default="", description="What to change, where no diff can say it")
    remarks: list[str] = Field(default_factory=list)
    digest: str = Field(default="", description="Identifies the patch, offered or not")
    causes: str = Field(default="", description="Why a repair rule made each change, in Markdown")
    effects: list[str] = Field(default_factory=list, description="What an unverified patch changes")
    choice: int = Field(default=0, description="Its number, where rivals are offered")
    only_warned: bool = Field(default=False, description="Without it, there was only a warning")


Evidence = EvalEvidence | NoteEvidence | QuoteEvidence | FixEvidence


class Post(Shape):
    """Three pieces of Markdown. Channels render each apart, so `body` cannot hide the others."""

    kind: PostKind
    body: str
    summary: str = Field(default="", description="Confidence and gaps")
    details: str = Field(default="", description="The evidence block, written by code")
    confidence: float | None = None
    gaps: list[str] | None = None
    evidence: list[Evidence] | None = None
    failed: bool = Field(default=False, description="The message it replies to went unanswered")

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.body, self.summary, self.details)))
