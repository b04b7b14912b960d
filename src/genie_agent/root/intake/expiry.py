"""Ends the waits that nobody has answered in time."""

import asyncio

from genie_agent.root.ledger import waits
from genie_agent.root.ledger.events.base import Event
from genie_agent.root.ledger.events.waits import WaitEnded
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.posts import notices, outbound

_ON_EXPIRY = {
    waits.EXPERT: notices.expert_unavailable(notices.EXPERT_PROBLEMS["deadline"]).body,
    waits.HUMAN: "Nobody has come in time, I'm afraid. `!human` calls again.",
    waits.APPROVAL: "The request was not approved in time, so I will not do it.",
    waits.POLICY: "The governor's proposal was not approved in time, so it is dropped.",
}
_RETRY_S = 5


class Expiry:
    """Keeps one timer, set for the wait that ends first."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._timer: asyncio.TimerHandle | None = None
        self.set_timer()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def set_timer(self, at_least_s: float = 0) -> None:
        self.close()
        if open_ones := self._ledger.views.open_waits():
            delay_s = min(wait.expires_at for wait in open_ones) - self._ledger.clock()
            self._timer = asyncio.get_running_loop().call_later(
                max(delay_s, at_least_s), self._expire
            )

    def _expire(self) -> None:
        self.set_timer(_RETRY_S)  # In case the ledger cannot be written just now.
        for wait in self._ledger.views.open_waits():
            if wait.expires_at <= self._ledger.clock():
                history = History(
                    self._ledger, wait.thread, self._ledger.at(wait.position, Event).turn
                )
                with self._ledger.transaction(durable=True):
                    history.record(WaitEnded(wait.position, "expired"))
                    outbound.record(history, notices.plain(_ON_EXPIRY[wait.kind]), ends_turn=False)
        self.set_timer()
