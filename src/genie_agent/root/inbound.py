"""The one way in. Every channel's messages are judged, stored and acknowledged here."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import structlog

from genie_agent.core import rules
from genie_agent.core.controls import read_control
from genie_agent.core.linear import run_linear
from genie_agent.core.pasted import pasted_files
from genie_agent.core.policy import Verdict
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable, without_middle
from genie_agent.core.trust import TRUSTED
from genie_agent.root import controls, crashes, notices, outbound, waits
from genie_agent.root.governor import settings
from genie_agent.root.history import History
from genie_agent.root.incoming import Incoming, decline, history_for, sender_is_admitted
from genie_agent.root.ledger import events
from genie_agent.root.owner import OWN_THREADS
from genie_agent.root.parts import Parts
from genie_agent.root.queries import remote_reference
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import Flake

log = structlog.get_logger()

_ASIDES_PER_WINDOW = 30


async def submit(parts: Parts, message: Incoming) -> int | None:
    """Returns its position once it is safely stored, or None if it is ignored.

    A repeat changes nothing.
    """
    if (position := _known(parts, message)) is not None:
        return position
    with parts.ledger.attempts.at(message.key) as crashed:
        if crashed >= crashes.MOST_CRASHES:
            return _set_aside(parts, message)
        return await _take(parts, message)


def _set_aside(parts: Parts, message: Incoming) -> int | None:
    if not sender_is_admitted(parts.config, message):
        return None
    verdict = Verdict("deny", crashes.SET_ASIDE, "set_aside")
    with parts.ledger.transaction(durable=True):
        return decline(history_for(parts, message), message, verdict)


async def _take(parts: Parts, message: Incoming) -> int | None:
    if control := read_control(message.text):
        return await controls.use(parts, message, control)
    body: dict[str, Any] = {"text": printable(message.text), **message.extras}
    # Any other is about to be declined.
    if len(message.text) <= parts.config.limits.message_size and sender_is_admitted(
        parts.config, message
    ):
        body["text"] = await stored_text(parts, message.text)
    with parts.trees.arriving(message.thread):
        if message.flake:
            body |= await _store_files(parts, message.thread, message.flake, message.sender)
        # Nothing below waits, so no other message can come between the checks and the record.
        return _known(parts, message) or _record_question(parts, message, body)


def submit_scheduled(parts: Parts, history: History, name: str, due: int) -> None:
    """A schedule's message. It holds no text, and its key keeps any one time from firing twice."""
    views, arrival = parts.ledger.views, (f"schedule:{name}:{due}", parts.config.owner_mxid, None)
    if views.position_of(arrival[0]) is not None:
        return
    pending = views.pending_by_thread()
    active = rules.Use(len(pending), parts.config.limits.active_threads)
    with parts.ledger.transaction(durable=True):
        facts = rules.ScheduledRun(pending.get(history.thread_id, 0), active)
        if (verdict := history.decide(rules.SCHEDULE, facts)).allowed:
            history.record(events.ScheduleFired(*arrival, name))
        else:
            history.record(events.MessageDeclined(*arrival, verdict.rule))


def overhear(parts: Parts, history: History, message: Incoming, text: str = "") -> None:
    """Keeps a line that was not meant for Genie as context. It counts towards the tier.

    `text` is its `stored_text`, from a caller that could wait for that.
    """
    profile, limits, views = (
        parts.config.profile(message.sender),
        parts.config.limits,
        parts.ledger.views,
    )
    full = views.count_in(message.thread, "aside") >= limits.context_lines
    # A turn that fetches a thread's past takes it whole.
    if live := history.turn is None:
        full |= views.count_from(profile.ids, "aside", parts.window_start()) >= _ASIDES_PER_WINDOW
    with parts.ledger.transaction(durable=True):
        _resolve_call_for_human(parts, history, message)
        if profile.blocked or full or views.position_of(message.key) is not None:
            return
        text = text or redacted(parts.redactor, printable(message.text))
        arrival = (message.key, message.sender, message.room_event)
        edit = message.place.edit if message.place else None
        event = events.MessageReceived(*arrival, profile.tier, aside=True, room_edit=edit)
        received = history.enter(
            event, {"text": without_middle(text, limits.message_size), **message.extras}
        )
        if live and text != printable(message.text):
            about_it = History(parts.ledger, message.thread, received.position)
            outbound.record(about_it, notices.REVOKE, ends_turn=False)


async def stored_text(parts: Parts, text: str) -> str:
    return await run_linear(len(text), lambda: redacted(parts.redactor, printable(text)))


def redacted(redactor: Redactor, text: str) -> str:
    """A message as it is stored. Pasted code is evaluated, so it gets stand-ins, not markers."""
    if (with_markers := redactor.redact(text)) == text or not pasted_files(text):
        return with_markers
    return redactor.redact_code(text)


def _known(parts: Parts, message: Incoming) -> int | None:
    if message.thread.startswith(OWN_THREADS):
        raise Refused("wrong_channel", f"thread ids that begin with {OWN_THREADS} are Genie's own")
    thread = parts.ledger.views.find_thread(message.thread)
    if thread and thread.channel != message.channel:
        raise Refused("wrong_channel", f"thread {thread.id} belongs to {thread.channel}")
    return parts.ledger.views.position_of(message.key)


async def _store_files(parts: Parts, thread: str, flake: Flake, sender: str) -> dict[str, Any]:
    if isinstance(flake.source, str):
        return {"repository": remote_reference(flake.source, flake.attribute)}
    most = parts.config.limits.worktrees
    names = History(parts.ledger, thread).trees() if parts.ledger.views.find_thread(thread) else {}
    if len({*names, flake.source.name}) > most:
        raise Refused("too_large", f"a thread holds {most} flakes at most (`limits.worktrees`)")
    tree = await parts.trees.receive(thread, flake.source, sender, parts.readers)
    return {"tree": vars(tree), "attribute": flake.attribute}


def _record_question(parts: Parts, message: Incoming, body: dict[str, Any]) -> int | None:
    facts = _facts(parts, message)
    verdict = rules.INBOUND.decide(facts)
    if not verdict.allowed and _goes_unremarked(parts, message, verdict):
        return None
    arrival = (message.key, message.sender, message.room_event)
    tier = parts.config.profile(message.sender).tier
    with parts.ledger.transaction(durable=True):
        history = history_for(parts, message)
        history.record_decision(rules.INBOUND.name, facts, verdict)
        if not verdict.allowed:
            return decline(history, message, _warning_of_silence(parts, message, verdict))
        _resolve_call_for_human(parts, history, message)
        received = history.enter(events.MessageReceived(*arrival, tier, message.console), body)
        history.turn = received.position
        if received.body["text"] != printable(message.text):
            outbound.record(history, notices.REVOKE, ends_turn=False)
    log.info("received", thread=message.thread, tier=tier)
    return history.turn


def _resolve_call_for_human(parts: Parts, history: History, message: Incoming) -> None:
    if parts.config.profile(message.sender).tier == TRUSTED:
        waits.end_all(history, "resolved", kind=waits.HUMAN)


def _goes_unremarked(parts: Parts, message: Incoming, verdict: Verdict) -> bool:
    """In a room refusals are rationed, or anyone could make Genie flood it."""
    if message.place is None:
        return False
    profile, views = parts.config.profile(message.sender), parts.ledger.views
    if verdict.rule == rules.THREAD_LENGTH:
        return profile.blocked or views.count_in(message.thread, verdict.rule) > 0
    told = views.count_from(profile.ids, verdict.rule, parts.window_start())
    if verdict.rule in (rules.ADMISSION, rules.RATE_LIMIT):
        return profile.blocked or told > 0
    # Another try at a shorter message, or at a less busy time, is a question like any other.
    return profile.blocked or (profile.questions is not None and told >= profile.questions)


def _warning_of_silence(parts: Parts, message: Incoming, verdict: Verdict) -> Verdict:
    """The last refusal of a sender's ration says that it is the last."""
    profile, since = parts.config.profile(message.sender), parts.window_start()
    if message.place is None or verdict.rule in (rules.ADMISSION, rules.RATE_LIMIT):
        return verdict
    if parts.ledger.views.count_from(profile.ids, verdict.rule, since) + 1 != profile.questions:
        return verdict
    return replace(verdict, reason=f"{verdict.reason} For a few minutes I will not say this again.")


def _threads_against(parts: Parts, senders: tuple[str, ...], active: Collection[str]) -> int:
    """A sender's own count twice, so that each leaves as much room as they have taken."""
    if 2 * len(active) < parts.config.limits.active_threads:
        return len(active)  # It cannot matter yet.
    views = parts.ledger.views
    waited_for = (parts.ledger.at(views.pending(thread)[0], events.Arrival) for thread in active)
    return len(active) + sum(each.event.sender in senders for each in waited_for)


def _facts(parts: Parts, message: Incoming) -> rules.Inbound:
    limits, views = parts.config.limits, parts.ledger.views
    profile = parts.config.profile(message.sender)
    by_sender = in_thread = None
    if (most := settings.questions(parts, profile)) is not None:
        by_sender = rules.Use(views.count_from(profile.ids, "question", parts.window_start()), most)
    if message.place:
        in_thread = rules.Use(views.count_in(message.thread, "question"), limits.thread_questions)
    pending = views.pending_by_thread()
    return rules.Inbound(
        admitted=sender_is_admitted(parts.config, message),
        size=rules.Use(len(message.text.encode()), limits.message_size),
        queued=rules.Use(pending.get(message.thread, 0), limits.queued_messages),
        active_threads=rules.Use(
            _threads_against(parts, profile.ids, pending), limits.active_threads
        ),
        senders_questions=by_sender,
        threads_questions=in_thread,
    )
