"""What a schedule's turn does. Only the governor's calls a model; the rest use fixed words."""

from collections import Counter
from dataclasses import dataclass

from genie_agent.core.text import code_span
from genie_agent.root.evaluation.one_off import PublicEvaluations
from genie_agent.root.ledger import events, waits
from genie_agent.root.ledger.events import Event, FlakeChecked
from genie_agent.root.ledger.history import History
from genie_agent.root.oversight.advice import Adviser
from genie_agent.root.oversight.governor import Governor
from genie_agent.root.policy.settings import Settings, read_overlay
from genie_agent.root.posts.outbound import Outbound
from genie_agent.root.posts.owner import moment
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import Flake
from genie_agent.wire.operator import Evaluate

_COUNTED = (
    *(events.MessageReceived, events.MessageDeclined, events.MessageRejected, events.Posted),
    *(events.ControlUsed, events.Escalated, events.DoubtSettled, events.Overruled, events.Incident),
)
_NEWS = {
    "sound": "evaluates again.",
    "broken": "fails to evaluate.",
    "unchecked": "could not be fetched or evaluated, so I cannot tell whether it works.",
}


@dataclass(frozen=True)
class ScheduledJobs:
    settings: Settings
    evaluations: PublicEvaluations
    governor: Governor
    adviser: Adviser
    outbound: Outbound

    async def run(self, history: History) -> None:
        name = history.ledger.at(history.turn or 0, events.ScheduleFired).event.name
        schedule = self.settings.config.schedules.get(name)  # A restart may have removed it.
        if schedule and schedule.flake:
            await self._watch(history, schedule.flake)
        elif schedule and schedule.run == "digest":
            await self._digest(history)
        else:
            if schedule:
                await self.governor.review(with_reactions=True)
                await self.adviser.advise(history)
            history.record(events.TurnEnded())

    async def _watch(self, history: History, flake: str) -> None:
        location, _, attribute = flake.partition("#")
        try:
            request = Evaluate(flake=Flake(source=location, attribute=attribute))
            result = await self.evaluations.evaluate(request)
            state, cause = ("broken", result.stderr_tail) if result.exit else ("sound", "")
        except Refused as refusal:
            state, cause = "unchecked", str(refusal)
        last = history.ledger.latest(history.thread_id, FlakeChecked)
        known = last.event.state if last and last.event.flake == flake else "sound"
        with history.ledger.transaction(durable=True):
            history.record(FlakeChecked(flake, state), {"reason": cause} if cause else None)
            if state != known:
                # The error is the flake's own text, which could not leave without a verdict.
                hint = f" `genie log {history.thread_id}` has the cause." if cause else ""
                self.outbound.tell_owner(history, f"{code_span(flake)} {_NEWS[state]}{hint}")
            history.record(events.TurnEnded())

    async def _digest(self, history: History) -> None:
        ledger = history.ledger
        last = ledger.latest(history.thread_id, events.ThreadOpened, events.OwnerTold)
        since = last.at if last else 0
        counts = Counter([_label(record.event) async for record in ledger.scan(since, *_COUNTED)])
        counts["Policy changes in force"] = len(read_overlay(ledger).layers)
        counts["Policy changes that wait for you"] = len(ledger.views.open_waits(kind=waits.POLICY))
        counts["Threads that wait for a human"] = len(ledger.views.open_waits(kind=waits.HUMAN))
        lines = "\n".join(
            f"- {label}: {count:,}" for label, count in counts.items() if label and count
        )
        with ledger.transaction(durable=True):
            words = f"**Digest since {moment(since)}**\n\n{lines or 'Nothing has happened.'}"
            self.outbound.tell_owner(history, words)
            history.record(events.TurnEnded())


def _label(event: Event) -> str | None:
    match event:
        case events.MessageReceived(aside=False):
            return "Questions"
        case events.MessageDeclined():
            return "Messages declined by policy"
        case events.MessageRejected():
            return "Messages rejected by the guard"
        case events.Posted(kind="answer", ends_turn=True):
            return "Answers"
        case events.ControlUsed(control="done"):
            return "Accepted"
        case events.ControlUsed(control="wrong"):
            return "Marked wrong"
        case events.Escalated():
            return "Escalations"
        case events.DoubtSettled():
            return f"Doubted claims, {event.outcome}"
        case events.Overruled():
            return "Objections overruled"
        case events.Incident():
            return "Incidents"
    return None
