"""Waits: the one way to need an outside answer. One is stored, and costs nothing while open."""

from typing import Literal

from genie_agent.root.ledger.events import Body, WaitEnded, WaitOpened
from genie_agent.root.ledger.history import History

HUMAN = "human"
APPROVAL = "approval"
EXPERT = "expert"
POLICY = "policy"


def open_wait(history: History, kind: str, seconds: float, body: Body | None = None) -> int:
    return history.record(WaitOpened(kind, history.ledger.clock() + seconds), body).position


def end_all(
    history: History, outcome: Literal["resolved", "cancelled"], kind: str | None = None
) -> None:
    for wait in history.ledger.views.open_waits(history.thread_id, kind):
        history.record(WaitEnded(wait.position, outcome))
