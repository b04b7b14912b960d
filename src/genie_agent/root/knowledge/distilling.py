"""Makes a candidate note of one accepted answer."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from genie_agent.core import rules
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import head, one_line, printable, untrusted, without_middle
from genie_agent.llm.client import ModelClient
from genie_agent.llm.reasoning import without_reasoning
from genie_agent.llm.schema import response_format
from genie_agent.root.archive import reports
from genie_agent.root.archive.archivist import Archivist
from genie_agent.root.knowledge import note_folders
from genie_agent.root.knowledge.library import Library
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.learned import LearnedNote
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.posts.guard import Guard
from genie_agent.wire.results import Allow

_LANE = "notes"
_REPLY_TOKENS = 1024
_MESSAGES = 6
_QUESTION_SIZE = 300


class _Distilled(BaseModel):
    model_config = ConfigDict(defer_build=True, str_strip_whitespace=True, cache_strings="keys")

    title: str = Field(min_length=1)
    symptom: str = Field(min_length=1)
    cause: str
    fix: str = Field(min_length=1)
    keywords: str = ""


@dataclass(frozen=True)
class Distiller:
    ledger: Ledger
    archivist: Archivist
    library: Library
    model: ModelClient
    guard: Guard
    redactor: Redactor

    async def distil(self, note: LearnedNote) -> None:
        """Leaves it a candidate or dropped. Raises if the model, guard, archive or disk fails."""
        ledger, history = self.ledger, History(self.ledger, note.thread)
        kinds = (events.MessageAdmitted, events.Posted)
        found = await reports.with_text(ledger, self.archivist, note.thread, *kinds)
        said = [each for each in found if each.position <= note.id and _is_conversation(each.event)]
        questions = [each.body["text"] for each in said if "text" in each.body]
        if not questions or said[-1].position != note.id:
            return drop(history, note, "erased")
        if ledger.views.outcomes.of(note.id) == "corrected":
            return drop(history, note, "corrected")
        # The opening question says what it is all about.
        distilled, tokens = await self._ask_model([said[0], *said[1:][1 - _MESSAGES :]])
        if distilled is None:
            return drop(history, note, "malformed")
        text = self.redactor.redact(printable(_markdown(distilled, questions[0])))
        if not await self._passes_guards(history, text):
            return drop(history, note, "blocked")
        if ledger.views.learned.find(note.id) == note:  # Or its thread was erased meanwhile.
            note_folders.write(self.library.folders.file_of(note), with_source(history, note, text))
            with ledger.transaction(durable=True):
                history.record(events.NoteDrafted(note.id, tokens))
        return None

    async def _ask_model(self, said: list[Record[Event]]) -> tuple[_Distilled | None, int]:
        prompt = files("genie_agent.root").joinpath("prompts/note.md").read_text(encoding="utf-8")
        # A byte for each token, so that it fits whatever the text is.
        room = min(self.model.model.context_tokens, 16384) - _REPLY_TOKENS - len(prompt)
        shown = "\n\n".join(_marked(record, room // len(said)) for record in said)
        request = {
            "messages": [{"role": "system", "content": prompt}, {"role": "user", "content": shown}],
            "response_format": response_format("note", _Distilled),
            "temperature": 0,
            "max_tokens": _REPLY_TOKENS,
        }
        reply = await self.model.complete(request, _LANE)
        try:
            return _Distilled.model_validate_json(reply.json_text), reply.tokens or 0
        except ValidationError:
            return None, 0

    async def _passes_guards(self, history: History, text: str) -> bool:
        """It will enter other threads' prompts, and leave in their posts."""
        if not isinstance(await self.guard.screen_in(text, "web", _LANE), Allow):
            return False
        verdict = await self.guard.screen_out(text, _LANE)
        return history.decide(rules.OUTBOUND, rules.Outbound(verdict.verdict, False, False)).allowed


def drop(history: History, note: LearnedNote, why: str) -> None:
    with history.ledger.transaction(durable=True):
        history.record(events.NoteDropped(note.id, why))


def with_source(history: History, note: LearnedNote, text: str) -> str:
    """Code writes the last line, so neither a model nor an edit can lose it."""
    thread = history.thread
    day = datetime.fromtimestamp(history.ledger.at(note.id, Event).at, UTC).date()
    where = f"thread `{thread.id}`"
    where = f"[{where}]({thread.link})" if thread.link else where
    source = f"Learned from {where} on {day}. A fresh evaluation outranks this note."
    return f"{text.replace(source, '').strip()}\n\n{source}\n"


def _is_conversation(event: Event) -> bool:
    """Bystanders' lines and notices are left out."""
    if isinstance(event, events.Posted):
        return event.kind in ("answer", "expert_review")
    return isinstance(event, events.MessageAdmitted) and not event.aside


def _marked(record: Record[Event], size: int) -> str:
    body = record.body
    name = "question" if "text" in body else "answer"
    text = body["text"] if "text" in body else f"{body['body']}\n\n{body['summary']}"
    return untrusted(name, text, size)


def _markdown(note: _Distilled, question: str) -> str:
    note = note.model_copy(update={name: without_reasoning(text) for name, text in note})
    # The next asker is likelier to use this one's words than the model's.
    keywords = f"{head(note.keywords, 300)}; {without_middle(question, _QUESTION_SIZE)}"
    parts = {"Symptom": note.symptom, "Cause": note.cause, "Fix": note.fix}
    paragraphs = [f"**{name}.** {head(text, 2000)}" for name, text in parts.items() if text]
    comment = f"<!-- keywords: {one_line(keywords).replace('>', ' ')} -->"
    return "\n\n".join([f"# {one_line(head(note.title, 200))}", *paragraphs, comment])
