"""Waits: the one way to need an outside answer. One is stored, and costs nothing while open."""

import asyncio
from typing import Literal

from genie_agent.root import notices, outbound
from genie_agent.root.history import History
from genie_agent.root.ledger.events import Body, Event, Record, WaitEnded, WaitOpened
from genie_agent.root.ledger.store import Ledger

HUMAN = "human"
APPROVAL = "approval"
EXPERT = "expert"
POLICY = "policy"

_ON_EXPIRY = {
    EXPERT: notices.expert_unavailable(notices.EXPERT_PROBLEMS["deadline"]).body,
    HUMAN: "Nobody has come in time, I'm afraid. `!human` calls again.",
    APPROVAL: "The request was not approved in time, so I will not do it.",
    POLICY: "The governor's proposal was not approved in time, so it is dropped.",
}
_RETRY_S = 5


def open_wait(history: History, kind: str, seconds: float, body: Body | None = None) -> int:
    return history.record(WaitOpened(kind, history.ledger.clock() + seconds), body).position


def end_all(
    history: History, outcome: Literal["resolved", "cancelled"], kind: str | None = None
) -> None:
    for wait in history.ledger.views.open_waits(history.thread_id, kind):
        history.record(WaitEnded(wait.position, outcome))


class Expiry:
    """Keeps one timer, set for the wait that ends first."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._timer: asyncio.TimerHandle | None = None
        ledger.listeners.append(self._hear)
        self._set_timer()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _hear(self, record: Record[Event]) -> None:
        if isinstance(record.event, WaitOpened):
            self._set_timer()

    def _set_timer(self, at_least_s: float = 0) -> None:
        self.close()
        if waits := self._ledger.views.open_waits():
            delay_s = min(wait.expires_at for wait in waits) - self._ledger.clock()
            self._timer = asyncio.get_running_loop().call_later(
                max(delay_s, at_least_s), self._expire
            )

    def _expire(self) -> None:
        self._set_timer(_RETRY_S)  # In case the ledger cannot be written just now.
        for wait in self._ledger.views.open_waits():
            if wait.expires_at <= self._ledger.clock():
                history = History(
                    self._ledger, wait.thread, self._ledger.at(wait.position, Event).turn
                )
                with self._ledger.transaction(durable=True):
                    history.record(WaitEnded(wait.position, "expired"))
                    outbound.record(history, notices.plain(_ON_EXPIRY[wait.kind]), ends_turn=False)
        self._set_timer()
