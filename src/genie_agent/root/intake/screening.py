"""Guard-in: no text reaches tier 1 except as the verdict recorded here left it."""

import asyncio
import contextlib
from dataclasses import dataclass

from genie_agent.core.linear import run_linear
from genie_agent.core.pasted import pasted_files
from genie_agent.core.redactor import Redactor
from genie_agent.root.intake import bursts, shared_files
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import MessageReceived, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.activity import Activity
from genie_agent.root.posts.guard import Guard, GuardUnavailable
from genie_agent.wire.results import Allow, Reject, Rewrite

Verdict = Allow | Rewrite | Reject | None
Pasted = list[tuple[str | None, str]]

_JUDGED_SINGLY = 8
_LEFT_OUT = Reject(verdict="reject", reason="it got no verdict")


@dataclass(frozen=True)
class Screening:
    settings: Settings
    guard: Guard
    redactor: Redactor
    activity: Activity

    async def screen(self, history: History) -> bool:
        """Judges the turn's message, and with it any context or edit that has no verdict yet.

        Returns whether the message may be answered.
        """
        if history.thread.room and (matrix := self.settings.config.matrix):
            await bursts.let_finish(history, matrix.pause_s)
        unjudged = _unjudged(history)
        asides = [message for message in unjudged if message.event.is_context]
        questions = [message for message in unjudged if not message.event.is_context]
        if unjudged:
            self.activity.report(history.thread_id, "Checking the question")
        on_asides, on_questions = await asyncio.gather(
            self._judge_asides(history, asides),
            asyncio.gather(*(self._judge_question(history, question) for question in questions)),
        )
        judged = list(zip(asides + questions, on_asides + on_questions, strict=True))
        files = [await self._pasted(_admitted_text(*each)) for each in judged]
        with history.ledger.transaction():
            for (message, verdict), pasted in zip(judged, files, strict=True):
                # It may have been edited or deleted while the guard was reading.
                if history.ledger.at(message.position, MessageReceived).body == message.body:
                    self._record(history, message, verdict, pasted)
        # What only led up to the question can be left out. What follows may be the heart of it.
        rejected = history.ledger.read(history.thread_id, events.MessageRejected)
        later = {each.position for each in history.pieces() if each.position > (history.turn or 0)}
        if any(each.body and each.turn in later for each in rejected):
            return False
        return any(admitted.body for admitted in history.in_turn(events.MessageAdmitted))

    async def _judge_question(self, history: History, message: Record[MessageReceived]) -> Verdict:
        exempt = message.event.console and history.thread.console
        if exempt or not message.body["text"]:
            return None
        return await self.guard.screen_in(message.body["text"], "message", history.sender)

    async def _judge_asides(
        self, history: History, asides: list[Record[MessageReceived]]
    ) -> list[Verdict]:
        """All in one call, since they are nearly always harmless. Only otherwise one by one."""
        texts: list[str] = []
        room = 2 * self.settings.config.limits.message_size
        for aside in reversed(asides):
            if (room := room - len(aside.body["text"].encode())) >= 0:
                texts.insert(0, aside.body["text"])
        verdicts: list[Verdict] = []
        # Context with no verdict is left out, or one bad line would spoil every later question.
        with contextlib.suppress(GuardUnavailable):
            if not any(texts):
                return [*[_LEFT_OUT] * (len(asides) - len(texts)), *[None] * len(texts)]
            together = await self.guard.screen_in("\n\n".join(texts), "web", history.sender)
            if isinstance(together, Allow) or len(texts) == 1:
                verdicts = [together] * len(texts)
            else:
                singly = (
                    self.guard.screen_in(t, "web", history.sender) for t in texts[-_JUDGED_SINGLY:]
                )
                verdicts = [*await asyncio.gather(*singly)]
        return [*[_LEFT_OUT] * (len(asides) - len(verdicts)), *verdicts]

    async def _pasted(self, text: str) -> Pasted:
        """Redacted here, which spares the ledger doing it on the loop."""
        redact = self.redactor.redact_code
        return await run_linear(
            len(text), lambda: [(name, redact(code)) for name, code in pasted_files(text)]
        )

    def _record(
        self,
        history: History,
        message: Record[MessageReceived],
        verdict: Verdict,
        pasted: Pasted,
    ) -> None:
        turn, event = message.position, message.event
        if isinstance(verdict, Reject):
            history.record(events.MessageRejected(), {"reason": verdict.reason}, turn=turn)
            return
        text = _admitted_text(message, verdict)
        admitted = events.MessageAdmitted(
            event.sender, verdict.verdict if verdict else "skipped", event.is_context
        )
        history.record(admitted, {"text": text}, turn=turn)
        files = pasted if shared_files.are_welcome(self.settings.config, history, message) else []
        for number, (name, code) in enumerate(files, 1):
            as_sent = code.replace("\n", "\r\n") if message.body.get("crlf") else code
            file = {"name": name or f"pasted-{turn}-{number}.nix", "text": as_sent}
            history.record(events.FileShared(attached=False), file, turn=turn)
        if tree := message.body.get("tree"):
            history.record(events.WorktreeAdded(), tree, turn=turn)


def _unjudged(history: History) -> list[Record[MessageReceived]]:
    ledger, thread = history.ledger, history.thread_id
    verdicts = ledger.read(thread, events.MessageAdmitted, events.MessageRejected)
    # An edit erases the verdict's body. A message that never had a verdict stays out for good.
    judged = {verdict.turn for verdict in verdicts if verdict.body}
    edited = {verdict.turn for verdict in verdicts} - judged
    # Or its sender could interrupt the turn again and again.
    edits = ledger.read(thread, events.MessageEdited, after=history.began())
    own = {piece.position for piece in history.pieces()}
    judged |= {edit.event.message for edit in edits} - own
    return [
        message
        for message in ledger.read(thread, MessageReceived)
        if message.body and message.position not in judged
        if message.event.is_context or message.position in (*own, *edited)
    ]


def _admitted_text(message: Record[MessageReceived], verdict: Verdict) -> str:
    if isinstance(verdict, Reject):
        return ""
    return verdict.cleaned_text if isinstance(verdict, Rewrite) else message.body["text"]
