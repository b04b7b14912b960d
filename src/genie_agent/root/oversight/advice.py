"""Has a model read the threads that went badly. All that it proposes waits for the owner.

Each call reads one thread, so what it yields has that thread's scope, and is erased with it.
"""

import asyncio
import contextlib
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

import structlog
from pydantic import BaseModel, ConfigDict, ValidationError

from genie_agent.core import tokens
from genie_agent.core.overlay import Target
from genie_agent.core.text import code_block, code_span, head, one_line, untrusted
from genie_agent.llm.client import ModelClient, ModelError
from genie_agent.llm.reasoning import without_reasoning
from genie_agent.llm.schema import response_format
from genie_agent.root.knowledge import note_folders
from genie_agent.root.knowledge.distilling import with_source
from genie_agent.root.knowledge.library import Library
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.learned import LearnedNote
from genie_agent.root.oversight.changes import PolicyChanger, Proposal
from genie_agent.root.oversight.governor import THRESHOLD_STEP
from genie_agent.root.policy.settings import THRESHOLD
from genie_agent.root.policy.spending import Account, OverBudget
from genie_agent.root.posts import notices
from genie_agent.root.posts.guard import GuardUnavailable
from genie_agent.root.posts.outbound import Blocked
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.wire.results import Allow

log = structlog.get_logger()

_PROMPT = files("genie_agent.root").joinpath("prompts/advice.md").read_text(encoding="utf-8")
_THREADS, _RECORDS = 5, 8
_FIELD_SIZE = 1500


class _Advice(BaseModel):
    model_config = ConfigDict(defer_build=True, str_strip_whitespace=True, cache_strings="keys")

    note_title: str = ""
    note_symptom: str = ""
    note_fix: str = ""
    repair_rule: str = ""
    setting: Literal[
        "none", "escalate_sooner", "escalate_later", "fewer_questions", "withdraw_tool"
    ] = "none"
    tool: str = ""


@dataclass(frozen=True)
class Adviser:
    changer: PolicyChanger
    model: ModelClient
    library: Library

    async def advise(self, run: History) -> None:
        """Within the budget of the schedule's turn. What is left unread waits for the next."""
        account = Account(self.changer.settings, self.model, run)
        try:
            async with asyncio.timeout(account.allowance.seconds * 0.9):
                for post in await self._unread_failures():
                    await self._study(account, History(run.ledger, post.thread, post.turn))
        except (OverBudget, ModelError, GuardUnavailable, TimeoutError) as error:
            log.warning("the governor stops reading", cause=str(error) or type(error).__name__)

    async def _unread_failures(self) -> list[Record[Event]]:
        """The latest bad post of each thread. Those that people objected to come first."""
        ledger = self.changer.ledger
        since = ledger.clock() - self.changer.settings.config.governor.window_s
        found: dict[str, tuple[bool, int]] = {}
        async for record in ledger.scan(since, events.Posted, events.ControlUsed):
            match record.event:
                case events.ControlUsed(control="wrong" | "deeper", answer=int(answer)):
                    found[record.thread] = max(found.get(record.thread, (True, 0)), (True, answer))
                case events.Posted(ends_turn=True, kind=kind) if kind != "refusal":
                    at = record.position
                    disliked = kind == "answer" and ledger.views.outcomes.of(at) == "corrected"
                    if disliked or ledger.at(at, Event).body.get("failed"):
                        found[record.thread] = max(
                            found.get(record.thread, (False, 0)), (disliked, at)
                        )
        unread: list[Record[Event]] = []
        for _, position in sorted(found.values(), reverse=True):
            post = ledger.at(position, Event)
            studied = ledger.read(post.thread, events.ThreadStudied, after=position)
            if post.body and not studied and History(ledger, post.thread, post.turn).question():
                unread.append(post)
            if len(unread) == _THREADS:
                break
        return unread

    async def _study(self, account: Account, history: History) -> None:
        read = _material(history)
        advice = await _ask(account, read)
        title, symptom, fix, rule = (
            head(without_reasoning(text), _FIELD_SIZE)
            for text in (
                advice.note_title,
                advice.note_symptom,
                advice.note_fix,
                advice.repair_rule,
            )
        )
        note = f"# {one_line(head(title, 200))}\n\n**Symptom.** {symptom}\n\n**Fix.** {fix}"
        note = await self._cleared(account.history, note) if title and symptom and fix else ""
        rule = await self._cleared(account.history, rule) if rule else ""
        if any(history.ledger.at(each.position, Event).body != each.body for each in read):
            return  # It was erased meanwhile.
        with history.ledger.transaction(durable=True):
            id = history.record(events.ThreadStudied()).position
            lines = []
            if note:
                candidate = LearnedNote(id, history.thread_id, "candidate", None)
                text = with_source(history, candidate, note)
                note_folders.write(self.library.folders.file_of(candidate), text)
                history.record(events.NoteSuggested(id))
                lines.append(
                    f"It proposes a note, which nobody has tried: `genie notes show {id}`."
                )
            if rule:
                lines.append(f"It misses a repair rule:\n\n{code_block(rule)}")
            if lines:
                heading = (
                    f"The model has read thread {code_span(history.thread_id)}, which went badly."
                )
                self.changer.outbound.tell_owner(history, "\n\n".join([heading, *lines]))
        if proposal := self._change(history, advice):
            self.changer.propose(proposal)

    async def _cleared(self, run: History, text: str) -> str:
        """It goes to the owner, and a note may later enter other threads' prompts."""
        outbound = self.changer.outbound
        with contextlib.suppress(Blocked):
            text = (await outbound.clear(run, notices.plain(text))).body
            if isinstance(await outbound.guard.screen_in(text, "web", run.sender), Allow):
                return text
        return ""

    def _change(self, history: History, advice: _Advice) -> Proposal | None:
        """The model picks a direction. Code picks the subject and the value."""
        settings, room = self.changer.settings, history.thread.room_entry
        tool = TOOLS.get(advice.tool)
        match advice.setting:
            case "escalate_sooner" | "escalate_later" if settings.config.experts.by_tier:
                step = THRESHOLD_STEP * (1 if advice.setting == "escalate_sooner" else -1)
                target = THRESHOLD
                value = min(max(round(settings.in_force(target) + step, 2), 0), 1)
            case "fewer_questions" if settings.config.profile(history.sender).questions:
                target = Target("questions", settings.config.profile(history.sender).ids[0])
                value = max(int(settings.in_force(target)) // 2, 1)
            case "withdraw_tool" if room and tool and not tool.ends_turn:
                target, value = Target("tool", room, tool.name), 0
            case _:
                return None
        if self.changer.is_waiting(target):
            return None
        grounds = f"The model read thread {code_span(history.thread_id)}, which went badly."
        return Proposal(target, value, grounds, "It was not replayed.", from_model=True)


def _material(history: History) -> list[Record[Event]]:
    """The failed turn's question and evaluations, and what was said from there on."""
    kinds = (events.MessageAdmitted, events.Posted)
    said = history.ledger.read(history.thread_id, *kinds, after=history.turn or 0)
    steps = [step for step in history.steps(this_turn=True) if step.event.tool == "eval"]
    records: list[Record[Event]] = [*(each for each in said if each.body), *steps[:2]]
    return sorted(records, key=lambda record: record.position)[:_RECORDS]


async def _ask(account: Account, read: list[Record[Event]]) -> _Advice:
    # A byte for each token, so that it fits whatever the text is.
    room = min(account.context_tokens, 16384) - account.reply_tokens - len(_PROMPT)
    shown = "\n\n".join(untrusted(*_named(record), room // len(read)) for record in read)
    request = {
        "messages": [{"role": "system", "content": _PROMPT}, {"role": "user", "content": shown}],
        "response_format": response_format("advice", _Advice),
        "temperature": 0,
    }
    reply = await account.call(request, tokens.estimate(_PROMPT + shown), "advise", kept_back=0)
    try:
        return _Advice.model_validate_json(reply.json_text)
    except ValidationError:
        return _Advice()


def _named(record: Record[Event]) -> tuple[str, str]:
    body = record.body
    if "result" in body:
        return "evaluation", body["result"]
    if "text" in body:
        return "message", body["text"]
    return "post", f"{body['body']}\n\n{body['summary']}"
