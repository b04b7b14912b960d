"""Tiers. They come from the authenticated sender, and from nothing that anyone writes."""

from collections.abc import Collection
from typing import Final, Literal

Tier = Literal["trusted", "public"]
TRUSTED: Final = "trusted"
PUBLIC: Final = "public"


def tier_of(sender: str, trusted_senders: Collection[str]) -> Tier:
    return TRUSTED if sender in trusted_senders else PUBLIC


def lowest(*tiers: str) -> Tier:
    """Anything that is not exactly `trusted` is public."""
    return TRUSTED if tiers and all(tier == TRUSTED for tier in tiers) else PUBLIC
