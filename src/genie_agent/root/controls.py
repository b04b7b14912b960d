"""What each control does. Root decides who may use it, so every channel has the same ones."""

import contextlib
from collections.abc import Callable

from genie_agent.core import rules
from genie_agent.core.controls import Control
from genie_agent.root import approvals, erasure, notices, outbound, waits
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.experts import decision
from genie_agent.root.history import History
from genie_agent.root.incoming import Incoming, decline, history_for, sender_is_admitted
from genie_agent.root.ledger import events
from genie_agent.root.parts import Parts

_CONTROLS_PER_QUESTION = 3
# A reaction shows by itself, so these need no reply.
_SELF_EVIDENT = ("done", "wrong")
_FILES_LEFT = (
    "I have erased this thread's text, but some of its files would not go. "
    "`!human` calls my owner, whose log has the cause."
)


async def use(
    parts: Parts, message: Incoming, control: Control, *, reaction_to: int | None = None
) -> int | None:
    """Returns the control's position, or None if it is ignored."""
    facts = _facts(parts, message, control)
    verdict = rules.CONTROL.decide(facts)
    if message.place and not verdict.allowed:
        return None
    files_left = False
    if verdict.allowed and control == "forget":
        # Files go first: after a crash in between, the channel repeats the whole control.
        files_left = not await erasure.remove_files(parts, message.thread)
    if verdict.allowed and control == "deeper" and parts.ledger.views.find_thread(message.thread):
        with contextlib.suppress(ArchiveError):
            await parts.archivist.bring_back(message.thread)
    if (position := parts.ledger.views.position_of(message.key)) is not None:
        return position
    arrival = (message.key, message.sender, message.room_event)
    with parts.ledger.transaction(durable=True):
        history = history_for(parts, message)
        history.record_decision(rules.CONTROL.name, facts, verdict)
        if not verdict.allowed:
            return decline(history, message, verdict)
        used = events.ControlUsed(
            *arrival, control, _answer_meant(history, reaction_to), reaction_to
        )
        history.turn = history.record(used).position
        words = _EFFECTS[control](parts, history)
        words = _FILES_LEFT if files_left else words
        if words and not (reaction_to and control in _SELF_EVIDENT):
            outbound.record(history, notices.plain(words))
    return history.turn


def _facts(parts: Parts, message: Incoming, control: Control) -> rules.ControlUse:
    profile, views = parts.config.profile(message.sender), parts.ledger.views
    thread, recent = views.find_thread(message.thread), None
    if profile.questions is not None:
        used = views.count_from(profile.ids, "control", parts.window_start())
        recent = rules.Use(used, profile.questions * _CONTROLS_PER_QUESTION)
    return rules.ControlUse(
        control=control,
        admitted=sender_is_admitted(parts.config, message),
        is_asker=thread is None or thread.asker in profile.ids,
        tier=profile.tier,
        recent=recent,
    )


def _answer_meant(history: History, reaction_to: int | None) -> int | None:
    posts = history.ledger.read(history.thread_id, events.Posted, bodies=False)
    answers = [post.position for post in posts if post.event.kind in ("answer", "expert_review")]
    return reaction_to if reaction_to in answers else max(answers, default=None)


def _done(parts: Parts, history: History) -> str:
    waits.end_all(history, "cancelled")
    return "Closed as solved. Another message opens the thread again."


def _human(parts: Parts, history: History) -> str:
    if parts.ledger.views.open_waits(history.thread_id, waits.HUMAN):
        return "I have already called my owner to this thread."
    waits.open_wait(history, waits.HUMAN, parts.config.limits.human_wait_s)
    if parts.config.matrix is None:
        return "This thread now waits for a human. Without Matrix, only `genie status` shows that."
    history.record(events.OwnerCalled())
    return "I have called my owner to this thread."


def _stop(parts: Parts, history: History) -> str:
    pending = parts.ledger.views.pending(history.thread_id)
    for turn in pending:
        history.record(events.TurnCancelled(), turn=turn)
    reviews = parts.ledger.views.open_waits(history.thread_id, waits.EXPERT)
    waits.end_all(history, "cancelled", waits.EXPERT)
    return "Stopped." if pending or reviews else "I was not working on anything here."


def _forget(parts: Parts, history: History) -> str:
    _stop(parts, history)
    waits.end_all(history, "cancelled")
    erasure.erase_thread(history)
    if not history.thread.asked:
        return "Nothing was ever asked in this thread. Is it the one you meant?"
    return "I have erased this thread's text and files from my stores."


def _says(words: str) -> Callable[[Parts, History], str]:
    """For a control whose whole effect is its record."""
    return lambda _parts, _history: words


_EFFECTS: dict[Control, Callable[[Parts, History], str | None]] = {
    "done": _done,
    "wrong": _says("Noted: that answer was wrong."),
    "deeper": decision.deeper,
    "trust": _says("This thread is trusted, until someone public writes in it."),
    "human": _human,
    "stop": _stop,
    "forget": _forget,
    "help": _says(notices.HELP),
    "approve": approvals.approve,
    "deny": approvals.deny,
}
