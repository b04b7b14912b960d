"""Mutes a doubter whose questions too seldom lead to a withdrawal."""

from genie_agent.root import outbound
from genie_agent.root.history import History
from genie_agent.root.ledger.events import DoubterMuted, DoubtSettled
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.owner import moment
from genie_agent.root.parts import Parts


def is_muted(ledger: Ledger) -> bool:
    return any(
        each.at <= ledger.clock() < each.event.until for each in ledger.newest(DoubterMuted, 1)
    )


def mute_if_low(parts: Parts, history: History) -> None:
    """After each muting it starts with a clean record."""
    ledger, settings = parts.ledger, parts.config.doubter
    start = max((muted.position for muted in ledger.newest(DoubterMuted, 1)), default=0)
    doubts = [
        each for each in ledger.newest(DoubtSettled, settings.sample) if each.position > start
    ]
    hits = sum(each.event.outcome == "withdrawn" for each in doubts)
    if len(doubts) == settings.sample and hits / len(doubts) < settings.least_precision:
        until = ledger.clock() + settings.mute_s
        history.record(DoubterMuted(until))
        words = (
            f"Only {hits} of the doubter's last {len(doubts)} questions led to a withdrawal "
            f"(`doubter.least_precision`), so it is muted until {moment(until)}."
        )
        outbound.tell_owner(parts, history, words)
