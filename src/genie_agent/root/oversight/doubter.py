"""Doubts each answer once it is posted, with capacity that no asker needs."""

import contextlib
from importlib.resources import files

from pydantic import BaseModel, ValidationError

from genie_agent.core import tokens
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import head, one_line, printable, untrusted
from genie_agent.daemon.tasks import TasksByKey
from genie_agent.llm.client import ModelClient, ModelError
from genie_agent.llm.reasoning import without_reasoning
from genie_agent.llm.schema import response_format
from genie_agent.root.access.caller import Caller, ToolError
from genie_agent.root.access.outside import OutsideText
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Posted, Record
from genie_agent.root.ledger.events.learning import DoubterMuted
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.root.policy.spending import Account, OverBudget

_PROMPT = files("genie_agent.root").joinpath("prompts/doubter.md").read_text(encoding="utf-8")
_QUESTION_SIZE = 500
_DECISIONS_SHOWN = 8
_PIECE_SIZE = 6000


class Doubt(BaseModel, cache_strings="keys"):
    question: str | None


class Doubter:
    def __init__(
        self, settings: Settings, ledger: Ledger, model: ModelClient, outside: OutsideText
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._views = ledger.views
        self._model = model
        self._outside = outside
        self._tasks = TasksByKey(self._consider)
        self._calling: set[str] = set()

    async def close(self) -> None:
        await self._tasks.close()

    def doubt(self, record: Record[Posted]) -> None:
        if record.event.kind == "answer" and record.event.ends_turn:
            self._tasks.ensure(record.thread)

    def make_room(self, record: Record[Event]) -> None:
        """Someone is about to need the model."""
        if not getattr(record.event, "aside", False):
            self.give_way(record.thread)
            if self._spare_slots() < 0:
                for thread in {*self._calling, *self._views.pending_by_thread()}:
                    self.give_way(thread)

    def _spare_slots(self) -> int:
        busy = {*self._calling, *self._views.pending_by_thread()}
        return self._model.model.max_concurrent - len(busy)

    def give_way(self, thread: str) -> None:
        self._tasks.cancel(thread)
        self._calling.discard(thread)
        ledger = self._ledger
        for turn in self._views.pending(thread):
            if isinstance(ledger.at(turn, Event).event, events.DoubtRaised):
                History(ledger, thread, turn).record(events.TurnCancelled())

    async def _consider(self, thread: str) -> None:
        ledger = self._ledger
        # An expert or an approver is looking at it already, or the asker has moved on.
        if self._views.open_waits(thread) or self._views.pending(thread):
            return
        if self._spare_slots() <= 0 or _is_muted(ledger):
            return
        answer = [post for post in ledger.read(thread, Posted) if post.event.kind == "answer"][-1]
        caller = Caller(History(ledger, thread, answer.turn))
        account = Account(self._settings, self._model, caller.history)
        self._calling.add(thread)
        try:
            with contextlib.suppress(OverBudget, ModelError, ValidationError, ToolError):
                if question := await _ask(account, answer, self._outside.redactor):
                    text = (await self._outside.screened(caller, question)).text
                    key, sender = f"doubt:{answer.position}", caller.history.sender
                    raised = events.DoubtRaised(key, sender, None, answer.position)
                    History(ledger, thread).record(raised, {"text": text})
        finally:
            self._calling.discard(thread)


async def _ask(account: Account, answer: Record[Posted], redactor: Redactor) -> str:
    """The call is paid for from the budget of the answer's own turn."""
    history = account.history
    if not (history.question() and answer.body):
        return ""
    decided = (each.event for each in history.in_turn(events.PolicyDecided))
    decisions = dict.fromkeys(f"{d.point}: {d.effect} {d.rule}".strip() for d in decided)
    pieces = {
        "question": history.question(),
        "answer": f"{answer.body['body']}\n\n{answer.body['summary']}",
        "decisions": "\n".join(list(decisions)[-_DECISIONS_SHOWN:]),
    }
    room = account.context_tokens - account.reply_tokens - len(_PROMPT)
    size = min(_PIECE_SIZE, room // 2)
    shown = "\n\n".join(untrusted(name, text, size) for name, text in pieces.items())
    request = {
        "model": account.settings.config.doubter.model or account.model.model.id,
        "messages": [{"role": "system", "content": _PROMPT}, {"role": "user", "content": shown}],
        "response_format": response_format("doubt", Doubt),
        "temperature": 0,
    }
    reply = await account.call(request, tokens.estimate(_PROMPT + shown), "doubt", kept_back=0)
    question = None if reply.cut_off else Doubt.model_validate_json(reply.json_text).question
    words = one_line(printable(without_reasoning(question or "")))
    return head(redactor.redact(words), _QUESTION_SIZE)


def _is_muted(ledger: Ledger) -> bool:
    return any(
        each.at <= ledger.clock() < each.event.until for each in ledger.newest(DoubterMuted, 1)
    )
