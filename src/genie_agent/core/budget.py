"""Whether a turn can afford its next step, and still finish."""

from dataclasses import dataclass

from genie_agent.core.policy import ALLOW, Point, Verdict, deny

# A reply cut shorter than this is of no use.
LEAST_REPLY_TOKENS = 256


@dataclass(frozen=True)
class Amount:
    calls: int
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Forecast:
    """What is left, calls in flight counted, against the least that finishing needs."""

    level: str
    left: Amount
    needed: Amount


def call_budget(forecast: Forecast) -> Verdict:
    return _covers(forecast, "calls")


def token_budget(forecast: Forecast) -> Verdict:
    return _covers(forecast, "tokens")


def time_budget(forecast: Forecast) -> Verdict:
    return _covers(forecast, "seconds")


def _covers(forecast: Forecast, what: str) -> Verdict:
    if getattr(forecast.left, what) >= getattr(forecast.needed, what):
        return ALLOW
    return deny(f"This turn's budget is spent (`budget.{forecast.level}.{what}`).")


TIME_BUDGET = "time_budget"
MODEL_CALL = Point(
    "model_call",
    {"call_budget": call_budget, "token_budget": token_budget, TIME_BUDGET: time_budget},
)


def tokens_used(reported: int | None, estimate: int, reserved: int) -> tuple[int, bool]:
    """The count to book, and whether it is an estimate. Estimates err high, but not eightfold."""
    if reported is not None and estimate // 8 <= reported <= reserved:
        return reported, False
    return min(estimate, reserved), True
