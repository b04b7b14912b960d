"""Every tier-1 model call of a turn is paid for here, from the ledger's record of the others."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from genie_agent.config.budget import Allowance
from genie_agent.config.schema import Config
from genie_agent.core import budget, tokens
from genie_agent.core.budget import LEAST_REPLY_TOKENS, Amount, Forecast
from genie_agent.core.errors import Refused
from genie_agent.core.thread import Thread
from genie_agent.llm.client import ModelClient, ModelError
from genie_agent.llm.reply import Reply
from genie_agent.root.ledger.events import ModelAsked, ModelCalled, TurnStarted
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.model_calls import patiently
from genie_agent.root.posts.outages import Outages


class OverBudget(Refused):
    def __init__(self, reason: str, *, a_shorter_prompt_may_do: bool) -> None:
        super().__init__("over_context" if a_shorter_prompt_may_do else "budget", reason)


def level_of(config: Config, thread: Thread) -> str:
    """By the room, and by the tier as it is now."""
    tier = "trusted" if thread.trusted else "public"
    return str(getattr(config.room(thread.room_entry).budget, tier) or getattr(config.budget, tier))


@dataclass(frozen=True)
class Account:
    settings: Settings
    model: ModelClient
    history: History
    # Without it, an outage fails a call at once.
    outages: Outages | None = None

    @property
    def level(self) -> str:
        return level_of(self.settings.config, self.history.thread)

    @property
    def allowance(self) -> Allowance:
        allowance: Allowance = getattr(self.settings.config.budget, self.level)
        return allowance

    @property
    def context_tokens(self) -> int:
        return self.model.model.context_tokens

    @property
    def reply_tokens(self) -> int:
        return min(self.context_tokens // 4, 4096)

    def forecast(self, calls: int, tokens: int, *, calls_in_sequence: int) -> Forecast:
        """Time is forecast from this turn's own calls, so a first call is always tried."""
        history, allowance = self.history, self.allowance
        records = history.in_turn(TurnStarted, ModelAsked, ModelCalled)
        start = [r for r in records if isinstance(r.event, TurnStarted)][-1]
        # After a fall the turn is a new one, on what may be another level.
        fell_at = history.thread.fell_at or 0
        done = [
            r.event for r in records if isinstance(r.event, ModelCalled) and r.position > fell_at
        ]
        # A call in flight counts with all that it reserved. One that a restart cut off does not.
        asked = (r for r in records if r.position > start.position)
        cost = {r.position: r.event.reserved for r in asked if isinstance(r.event, ModelAsked)}
        cost |= {call.asked: call.tokens for call in done}
        waited_s = self.outages.waited_s(history) if self.outages else 0
        left = Amount(
            allowance.calls - len(cost),
            allowance.tokens - sum(cost.values()),
            round(allowance.seconds - (history.ledger.clock() - start.at - waited_s), 3),
        )
        each_s = sum(call.milliseconds for call in done) / max(len(done), 1) / 1000
        return Forecast(
            self.level, left, Amount(calls, tokens, round(each_s * calls_in_sequence, 3))
        )

    async def call(
        self,
        request: dict[str, Any],
        prompt_tokens: int,
        purpose: str,
        *,
        kept_back: int,
        part: int = 0,
    ) -> Reply:
        """Raises OverBudget unless this call leaves enough for `kept_back` more like it."""
        history, least = self.history, prompt_tokens + LEAST_REPLY_TOKENS
        calls = 1 + kept_back
        forecast = self.forecast(calls, calls * least, calls_in_sequence=calls if kept_back else 0)
        reply_tokens = min(
            request.get("max_tokens", self.reply_tokens),
            self.reply_tokens,
            forecast.left.tokens - kept_back * least - prompt_tokens,
        )
        reserved = prompt_tokens + reply_tokens
        with history.ledger.transaction():
            verdict = history.decide(budget.MODEL_CALL, forecast)
            asked = history.record(ModelAsked(purpose, reserved, part)) if verdict.allowed else None
        if asked is None:
            last_chance = (
                not kept_back and forecast.left.calls > 0 and verdict.rule == "token_budget"
            )
            raise OverBudget(verdict.reason, a_shorter_prompt_may_do=last_chance)
        started = time.monotonic()

        def book(used: int, estimated: bool, busy: bool = False) -> None:
            milliseconds = round((time.monotonic() - started) * 1000)
            history.record(ModelCalled(asked.position, used, estimated, milliseconds, busy))

        async def ask() -> Reply:
            nonlocal started
            started = time.monotonic()  # An outage says nothing of how long the next call takes.
            return await self.model.complete(request | {"max_tokens": reply_tokens}, history.sender)

        try:
            outages = self.outages
            reply = await (patiently(outages, self.model, history, ask) if outages else ask())
        except ModelError as error:
            book(0, True, error.busy)
            raise
        written = tokens.estimate(reply.content + "".join(text for _, text in reply.calls))
        book(*budget.tokens_used(reply.tokens, prompt_tokens + written, reserved))
        return reply


Accounts = Callable[[History], Account]
