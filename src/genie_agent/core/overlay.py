"""All that the governor can change, laid over the configuration, and who may change it.

There are three settings. Nothing else reads the overlay, so nothing else is within its reach.
"""

from dataclasses import dataclass
from typing import Literal

from genie_agent.core.policy import ALLOW, Point, Verdict, deny

# A public sender's rate limit, the escalation threshold, and whether public senders in a room are
# offered a tool (1) or not (0).
Setting = Literal["questions", "below_confidence", "tool"]
Direction = Literal["tightening", "loosening"]


@dataclass(frozen=True)
class Target:
    setting: Setting
    # The sender, or the room's entry in the settings.
    subject: str = ""
    tool: str = ""


@dataclass(frozen=True)
class Layer:
    """An applied change. It can only lower a value, unless `replaces` is set."""

    id: int
    target: Target
    value: float
    expires_at: float | None
    # For a loosening that the owner approved: the configured value, a change to which ends it.
    replaces: float | None = None


@dataclass(frozen=True)
class Overlay:
    # Oldest first. Each stays until its own end, so none can replace or shorten another.
    layers: tuple[Layer, ...] = ()

    def value(self, target: Target, configured: float, now: float) -> float:
        value = configured
        for layer in self.layers:
            if layer.target != target or (layer.expires_at is not None and layer.expires_at <= now):
                continue
            if layer.replaces is None:
                value = min(value, layer.value)
            elif layer.replaces == configured:
                value = layer.value
        return value


def direction(setting: str, in_force: float, value: float) -> Direction:
    """No threshold is the stricter: a higher one spends and sends more, a lower one checks less."""
    return "tightening" if setting in ("questions", "tool") and value < in_force else "loosening"


@dataclass(frozen=True)
class Change:
    setting: Setting
    in_force: float
    value: float
    against_trusted: bool
    from_reactions: bool
    # Strangers alone supplied the evidence, and others would bear the change.
    provokable: bool
    from_model: bool = False


def changes_something(change: Change) -> Verdict:
    return ALLOW if change.value != change.in_force else deny("That is in force already.")


def spares_trusted(change: Change) -> Verdict:
    return deny("Trusted senders are not governed.") if change.against_trusted else ALLOW


def loosening_waits(change: Change) -> Verdict:
    if direction(change.setting, change.in_force, change.value) == "tightening":
        return ALLOW
    return Verdict("pending", "It counts as a loosening.")


def reactions_wait(change: Change) -> Verdict:
    return Verdict("pending", "It rests on reactions.") if change.from_reactions else ALLOW


def provocation_waits(change: Change) -> Verdict:
    return Verdict("pending", "Strangers could have provoked it.") if change.provokable else ALLOW


def advice_waits(change: Change) -> Verdict:
    return Verdict("pending", "A model proposed it.") if change.from_model else ALLOW


CHANGE = Point(
    "policy_change",
    {
        "changes_something": changes_something,
        "spares_trusted": spares_trusted,
        "loosening_waits": loosening_waits,
        "reactions_wait": reactions_wait,
        "provocation_waits": provocation_waits,
        "advice_waits": advice_waits,
    },
)
