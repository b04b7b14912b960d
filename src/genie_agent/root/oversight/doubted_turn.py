"""The turn in which tier 1 supports a doubted claim, or withdraws it."""

import contextlib
from dataclasses import dataclass

from genie_agent.core.text import code_block, code_span, without_middle
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.agent.tier1 import NoDraft, Tier1
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events.learning import DoubterMuted, DoubtSettled
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import notices, outbound
from genie_agent.root.posts.guard import GuardUnavailable
from genie_agent.root.posts.outbound import Blocked, Outbound
from genie_agent.root.posts.owner import moment
from genie_agent.root.tools.toolbox import Toolbox
from genie_agent.root.turn.compose import Composer
from genie_agent.wire.post import Post
from genie_agent.wire.results import Draft
from genie_agent.wire.worker import Said

_MARK = "withdrawn"
_TASK = Said(
    sender="Genie",
    text=(
        "A checker doubts your last answer; its question is above, and may be mistaken. If your "
        "claim holds, reply with exact quotes that support it in `evidence`. If it does not, begin "
        f'your answer with "{_MARK.capitalize()}:" and tell the asker what was wrong.'
    ),
)
_HEADING = "**Correction.** I withdraw a claim of my last answer."
_UNEXPLAINED = notices.plain(f"{_HEADING} Please do not rely on that answer.")
_ENDINGS = {
    "withdrawn": "Tier 1 withdrew the claim, and I have posted a correction.",
    "supported": "Tier 1 cited support, which I have checked.",
    "unsettled": "Tier 1 neither withdrew the claim nor cited anything that I could find.",
}
_QUOTES_CHECKED = 16
_SHOWN_SIZE = 2000


@dataclass(frozen=True)
class DoubtedTurn:
    settings: Settings
    tier1: Tier1
    toolbox: Toolbox
    composer: Composer
    outbound: Outbound

    async def run(self, history: History) -> None:
        caller, answer = (
            Caller(history),
            history.ledger.at(history.turn or 0, events.DoubtRaised).event.answer,
        )
        question = history.arrival.body.get("text")
        overtaken = len(history.ledger.views.pending(history.thread_id)) > 1
        if overtaken or not (question and self.settings.config.doubter.enabled):
            history.record(events.TurnEnded())
            return
        if not history.steps(this_turn=True):
            self.toolbox.record_step(
                caller, "doubt", {}, Outcome(question, screened=True), by_root=True
            )
        draft = None
        with contextlib.suppress(NoDraft):
            draft = await self.tier1.get_draft(caller, _TASK)
        # A correction belongs to the asker's message: it replies to it, and is erased with it.
        doubted = History(
            history.ledger, history.thread_id, history.ledger.at(answer, events.Posted).turn
        )
        outcome = await self._outcome(Caller(doubted), draft) if draft else "unsettled"
        correction = (
            await self._correction(caller, draft) if draft and outcome == "withdrawn" else None
        )
        exchange = await self._exchange(caller, question, draft)
        with history.ledger.transaction(durable=True):
            history.record(
                events.DoubtSettled(answer, outcome), draft.model_dump() if draft else None
            )
            if correction:
                outbound.record(doubted, correction, ends_turn=False)
            heading = f"The doubter questioned an answer in thread {code_span(history.thread_id)}."
            self.outbound.tell_owner(history, f"{heading} {_ENDINGS[outcome]}\n\n{exchange}")
            self._mute_if_low(history)
            history.record(events.TurnEnded())

    async def _outcome(self, caller: Caller, draft: Draft) -> str:
        if _retraction(draft) is not None:
            return "withdrawn"
        found = [
            await self.composer.citations.is_supported(caller, each)
            for each in draft.evidence[:_QUOTES_CHECKED]
        ]
        return "supported" if found and all(found) else "unsettled"

    async def _correction(self, caller: Caller, draft: Draft) -> Post:
        words = f"{_HEADING}\n\n{_retraction(draft)}".strip()
        post = await self.composer.answer_post(caller, draft.model_copy(update={"answer": words}))
        try:
            return await self.outbound.clear(caller.history, post)
        except (Blocked, GuardUnavailable):
            return _UNEXPLAINED

    async def _exchange(self, caller: Caller, question: str, draft: Draft | None) -> str:
        said = [question]
        if draft:
            quotes = (f"{each.source}: {each.quote}" for each in draft.evidence)
            said.append(without_middle("\n\n".join([draft.answer, *quotes]), _SHOWN_SIZE))
        post = notices.plain("\n\n".join(map(code_block, said)))
        try:
            return (await self.outbound.clear(caller.history, post)).body
        except (Blocked, GuardUnavailable):
            return "My guard did not pass the exchange. `genie log` has it."

    def _mute_if_low(self, history: History) -> None:
        """After each muting it starts with a clean record."""
        ledger, settings = history.ledger, self.settings.config.doubter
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
            self.outbound.tell_owner(history, words)


def _retraction(draft: Draft) -> str | None:
    """What follows the mark, which models also write in bold or as a heading."""
    start = draft.answer.lstrip("*_# \n")
    return start[len(_MARK) :].lstrip("*_:. \n") if start.lower().startswith(_MARK) else None
