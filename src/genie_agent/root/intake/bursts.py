"""A question that comes as several messages gets one turn, and one answer."""

import asyncio

from genie_agent.root.intake.incoming import Incoming
from genie_agent.root.ledger import events
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger

_PIECES_MAX = 8
_MATERIAL = ("```", "://", "github:")


def continued_by(ledger: Ledger, message: Incoming) -> History | None:
    """The turn whose question the message goes on with."""
    if not (message.reach_s and (pending := ledger.views.pending(message.thread))):
        return None
    history = History(ledger, message.thread, pending[-1])
    pieces = history.pieces()
    if not 0 < len(pieces) < _PIECES_MAX or history.in_turn(events.ActionApproved):
        return None
    is_fresh = ledger.clock() - pieces[-1].at <= message.reach_s
    return history if is_fresh and history.sender == message.sender else None


def start_again(history: History) -> None:
    """What the turn has found so far was found without the new piece."""
    history.ledger.erase(history.in_turn(events.StepTaken, events.WorktreeAdded))
    history.record(events.QuestionContinued())


async def let_finish(history: History, pause_s: float) -> None:
    """Waits for the next piece, unless there are already words and something to look at."""
    pieces = history.pieces()
    text = "".join(piece.body.get("text", "") for piece in pieces)
    has_file = any("attachment" in piece.body for piece in pieces)
    if pieces and not (text and (has_file or any(sign in text for sign in _MATERIAL))):
        # After a file alone, a bare name or a colon, more is sure to come.
        pause_s *= 4 if not text or text.endswith(":") else 1
        await asyncio.sleep(min(pieces[-1].at + pause_s - history.ledger.clock(), pause_s))
