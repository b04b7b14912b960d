"""The turn of a model that cannot drive tools: one short call that explains what code found."""

from typing import Any

from pydantic import BaseModel, Field

from genie_agent.core.pasted import without_code
from genie_agent.core.text import code_block, untrusted, without_middle
from genie_agent.llm.schema import response_format
from genie_agent.root.agent.briefing import Briefing, prompt
from genie_agent.root.agent.findings import failure, findings
from genie_agent.root.ledger.history import History
from genie_agent.wire.worker import Answered, ChatMessage, Complete, Completion, Entry, Said

_QUESTION_SIZE, _EARLIER_SIZE, _FINDING_SIZE = 1500, 400, 2000
_EARLIER_ENTRIES = 2
# What such a model says of its own confidence means nothing, so it is not asked.
_CONFIDENCE = 0.5


class _OfFailure(BaseModel):
    """Give "answer": the cause, in one short sentence. Then "code": the faulty line, corrected."""

    answer: str = Field(min_length=1, max_length=300)
    code: str = Field(max_length=300)


class _OfQuestion(BaseModel):
    """Answer the question in at most three sentences."""

    answer: str = Field(min_length=1, max_length=700)


class _Written(BaseModel):
    """Not every server holds a model to the schema."""

    answer: str
    code: str | None = None


class Explanation:
    def __init__(self, history: History, task: tuple[Entry, ...]) -> None:
        found = findings(history)
        has_lines = "lines" in found and failure(history)
        shape = _OfFailure if has_lines else _OfQuestion
        self._size = shape.model_json_schema()["properties"]["answer"]["maxLength"]
        self.briefing = Briefing(prompt("explainer"), (), response_format("draft", shape))
        question = history.question()
        question = question if shape is _OfQuestion else without_code(question)
        pieces = [
            *_earlier(history),
            *(untrusted(source, text, _FINDING_SIZE) for source, text in found.items()),
            f"Question: {without_middle(question, _QUESTION_SIZE)}",
            *([entry.text for entry in task if isinstance(entry, Said)] or [shape.__doc__ or ""]),
        ]
        messages = [
            ChatMessage(role="system", content=self.briefing.instructions),
            ChatMessage(role="user", content="\n".join(pieces)),
        ]
        self.request = Complete(messages=messages, as_draft=True)

    def read(self, completion: Completion) -> dict[str, Any]:
        """The arguments for `reply`. Raises ValueError."""
        text = completion.content.removeprefix("```").removeprefix("json").removesuffix("```")
        written = _Written.model_validate_json(text)
        answer = written.answer.strip()
        if len(written.answer) == self._size:  # The schema has cut it, probably in mid-sentence.
            answer = answer[: answer.rfind(". ") + 1] or f"{answer}…"
        if written.code and written.code.strip():
            answer += f"\n\n{code_block(written.code.strip('`'), 'nix')}"
        return {"answer": answer, "confidence": _CONFIDENCE, "gaps": [], "escalate_forced": False}


def _earlier(history: History) -> list[str]:
    """The last exchange, without which a follow-up makes no sense."""
    question = history.question()
    texts = [
        entry.draft["answer"] if isinstance(entry, Answered) else entry.text
        for entry in history.transcript()
        if isinstance(entry, Answered) or (isinstance(entry, Said) and entry.text != question)
    ]
    return [untrusted("earlier", text, _EARLIER_SIZE) for text in texts[-_EARLIER_ENTRIES:]]
