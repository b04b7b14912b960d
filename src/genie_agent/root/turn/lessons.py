"""After a failure, a short review made of ledger facts alone. It counts towards one lesson."""

from collections.abc import Iterator

from genie_agent.core.lessons import LESSONS
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event
from genie_agent.root.ledger.history import History

_BY_RULE = {"tool_loop": "loop"} | dict.fromkeys(
    ("tool_budget", "call_budget", "token_budget", "time_budget"), "budget"
)
_TELLING = (
    *(events.PolicyDecided, events.StepTaken, events.ModelCalled, events.PostBlocked),
    *(events.DraftChecked, events.DraftVerified, events.PartEnded),
)


def review_turn(history: History, *, answered: bool) -> None:
    facts: list[Event] = [record.event for record in history.in_turn(*_TELLING)]
    calls = [fact for fact in facts if isinstance(fact, events.ModelCalled)]
    failures = set(_failures(facts))
    # A server that is down teaches the model nothing.
    if not answered and any(call.tokens for call in calls):
        failures.add("reply")
    if found := [lesson for lesson in LESSONS if lesson in failures]:
        spent = f"{len(calls)} model calls and {sum(call.tokens for call in calls):,} tokens"
        ending = f"{'Answered' if answered else 'Not answered'} after {spent}"
        text = f"{ending}: {'; '.join(LESSONS[lesson][0] for lesson in found)}."
        history.record(events.Reviewed(found[0], text))


def _failures(facts: list[Event]) -> Iterator[str]:
    if sum(isinstance(f, events.StepTaken) and f.failed and not f.by_root for f in facts) > 1:
        yield "arguments"
    for fact in facts:
        match fact:
            case events.PolicyDecided(rule=rule) if rule in _BY_RULE:
                yield _BY_RULE[rule]
            case events.PostBlocked():
                yield "private"
            case events.DraftVerified(outcome="unsupported"):
                yield "support"
            case events.DraftChecked():
                yield from ["quotes"] if fact.false_quotes else []
                yield from ["patch"] if fact.unverified_patches else []
            case events.PartEnded(outcome="stopped"):
                yield "allowlist"
            case events.PartEnded(outcome="refused"):
                yield "split"
