"""Who hears of which event. On start each takes up what the ledger shows as unfinished."""

import contextlib
from collections.abc import Callable
from typing import Any

from genie_agent.root.assembly import Parts
from genie_agent.root.experts.queue import ExpertQueue
from genie_agent.root.intake.expiry import Expiry
from genie_agent.root.knowledge.learner import Learner
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events.base import Event, Record
from genie_agent.root.oversight.doubter import Doubter
from genie_agent.root.turn.queue import TurnQueue

# A kind of event, or the name of a control.
Cause = type[Event] | str
Listener = Callable[[Record[Any]], object]

_TAKEN_BACK = (events.ThreadFell, events.TextWithdrawn)
_TURN_ENDS = (events.Posted, events.TurnCancelled, events.TurnEnded)


def start_listeners(parts: Parts, stack: contextlib.AsyncExitStack) -> None:
    """Nothing here waits, so no event comes between a listener's start and its hearing."""
    config, ledger = parts.settings.config, parts.ledger

    def on(listener: Listener, *causes: Cause) -> None:
        kinds = tuple(cause for cause in causes if not isinstance(cause, str))

        def hear(record: Record[Event]) -> None:
            event = record.event
            if isinstance(event, kinds) or (
                isinstance(event, events.ControlUsed) and event.control in causes
            ):
                listener(record)

        ledger.listeners.append(hear)

    def on_thread(listener: Callable[[str], None], *causes: Cause) -> None:
        on(lambda record: listener(record.thread), *causes)

    settings = parts.settings
    on(lambda _: settings.configure(settings.config), events.Blocked, events.Unblocked)

    learner = Learner(ledger, parts.library, parts.distiller)
    stack.push_async_callback(learner.close)
    decisions = (events.NoteApproved, events.NoteDropped, events.NoteEdited)
    on(lambda record: learner.settle(record.event.note), *decisions)
    on(lambda _: learner.expect_note(), "done")
    on(lambda _: learner.consider(), events.Arrival, events.ActionApproved, *_TURN_ENDS, *decisions)

    model_slots = parts.model.model.max_concurrent
    turns = TurnQueue(config, model_slots, ledger, parts.turns, parts.activity, parts.trees)
    stack.push_async_callback(turns.close)
    on_thread(turns.restart, *_TAKEN_BACK, events.TurnCancelled, events.QuestionContinued, "forget")
    on_thread(turns.wake, events.Arrival)
    on_thread(parts.activity.changed, events.Posted, events.WaitEnded)

    expiry = Expiry(ledger)
    stack.callback(expiry.close)
    on(lambda _: expiry.set_timer(), events.WaitOpened)

    # After these the archive may hold what it should not.
    erasures = (events.MessageDeleted, events.MessageEdited, events.TextWithdrawn, "forget")
    on(lambda _: parts.janitor.due.set(), events.ThreadRestored, *erasures)
    on(lambda _: parts.governor.due.set(), events.Incident, events.MessageRejected)

    for channel in parts.channels.values():
        on_thread(channel.deliver, events.Posted, events.OwnerCalled, events.OwnerTold)
        on_thread(channel.deliver_anew, events.MessageDeleted, events.ControlUsed)
        on(channel.show_progress, events.Arrival, events.ActionApproved, *_TURN_ENDS)

    experts = ExpertQueue(parts.escalations, parts.trees)
    stack.push_async_callback(experts.close)
    on_thread(experts.restart, *_TAKEN_BACK, events.WaitEnded, events.ExpertMustForget)
    on_thread(experts.wake, events.Escalated, events.ExpertReplied)

    if config.doubter.enabled:
        doubter = Doubter(parts.settings, ledger, parts.model, parts.outside)
        stack.push_async_callback(doubter.close)
        on(doubter.doubt, events.Posted)
        on(doubter.make_room, events.MessageReceived, "stop", "forget", "approve")
        on_thread(doubter.give_way, *_TAKEN_BACK, events.MessageDeleted)

    if config.metrics:
        from genie_agent.root.oversight.metrics import Metrics  # It needs an extra.

        metrics = Metrics(ledger, config.metrics.port)
        stack.callback(metrics.close)
        on(metrics.count, Event)

    stack.callback(ledger.listeners.clear)
