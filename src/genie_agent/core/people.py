"""Who a sender is to Genie."""

from dataclasses import dataclass

from genie_agent.core.trust import Tier


@dataclass(frozen=True)
class Profile:
    # One person's ids share everything here, the rate limit included.
    ids: tuple[str, ...]
    tier: Tier
    # Questions allowed in each window; None for no limit.
    questions: int | None
    blocked: bool = False
    # None grants every tool.
    tools: frozenset[str] | None = None
