"""Objects once to an approval that the record speaks against. Without an event to cite, never."""

from genie_agent.core.text import code_span
from genie_agent.readers.patches import digest
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record, WaitOpened
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import fixes

_REJECTION_COUNTS_S = 7 * 24 * 3600
_GROUNDS = {
    "failed_patch": "this patch failed evaluation",
    "rejected_asker": "my guard recently rejected a message from the asker",
}


def made(history: History, wait: Record[WaitOpened]) -> Record[events.Objected] | None:
    objections = history.ledger.read(history.thread_id, events.Objected, after=wait.position)
    return next((each for each in objections if each.event.wait == wait.position), None)


def make(settings: Settings, history: History, wait: Record[WaitOpened]) -> str | None:
    """Records the objection and returns its words, if there is evidence for one."""
    found = {
        "failed_patch": _failed_patch(history, wait),
        "rejected_asker": _rejection(settings, history, wait),
    }
    if not (evidence := {ground: record for ground, record in found.items() if record}):
        return None
    cited = {ground: record.position for ground, record in evidence.items()}
    history.record(events.Objected(wait.position, cited))
    reasons = ", and ".join(
        f"{_GROUNDS[ground]} (event {record.position} in {code_span(f'genie log {record.thread}')})"
        for ground, record in evidence.items()
    )
    return f"I object: {reasons}. If a trusted person sends `!approve` again, I go ahead."


def _failed_patch(history: History, wait: Record[WaitOpened]) -> Record[Event] | None:
    """The latest verdict on the very diff that the request shows."""
    if wait.body["tool"] != "propose":  # A trusted evaluation is asked for because one failed.
        return None
    shown = history.ledger.at(wait.position + 1, events.Posted).body.get("body", "")
    # A request ends with the diff, in a fence that is longer than any inside it.
    fence = shown.rpartition("\n")[2]
    proposed = digest(shown.rsplit(fence, 2)[1].partition("\n")[2]) if "```" in fence else None
    for post in reversed(history.ledger.read(history.thread_id, events.Posted)):
        for item in post.body.get("evidence") or ():
            if item["type"] == "fix" and (item.get("digest") or digest(item["diff"])) == proposed:
                failures = (fixes.STILL_FAILS, fixes.BREAKS)
                return post if item["withheld_because"] in failures else None
    return None


def _rejection(
    settings: Settings, history: History, wait: Record[WaitOpened]
) -> Record[Event] | None:
    ledger = history.ledger
    askers = (history.thread.asker, History(ledger, wait.thread, wait.turn).sender)
    ids = {id for asker in askers for id in settings.config.profile(asker).ids}
    position = ledger.views.last_rejection(ids, ledger.clock() - _REJECTION_COUNTS_S)
    return ledger.at(position, Event) if position else None
