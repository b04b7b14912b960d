"""Tiers. They come from the authenticated sender, and from nothing that anyone writes."""

from typing import Final, Literal

Tier = Literal["trusted", "public"]
TRUSTED: Final = "trusted"
PUBLIC: Final = "public"


def lowest(*tiers: str) -> Tier:
    """Anything that is not exactly `trusted` is public."""
    return TRUSTED if tiers and all(tier == TRUSTED for tier in tiers) else PUBLIC
