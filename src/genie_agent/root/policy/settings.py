"""The settings as they are in force: the configuration, with the blocks and the overlay on it."""

from genie_agent.config.schema import Config
from genie_agent.core.overlay import Layer, Overlay, Target
from genie_agent.core.people import Profile
from genie_agent.core.trust import TRUSTED
from genie_agent.root.ledger.events import (
    Blocked,
    ChangeApplied,
    ChangeProposed,
    ChangeReverted,
    Unblocked,
)
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.posts.owner import OWN_THREADS

GOVERNORS_THREAD = f"{OWN_THREADS}governor"
BLOCKS_THREAD = f"{OWN_THREADS}blocks"
THRESHOLD = Target("below_confidence")


def target_of(proposed: ChangeProposed) -> Target:
    return Target(proposed.setting, proposed.subject, proposed.tool)


def read_overlay(ledger: Ledger) -> Overlay:
    reverted = {each.event.change for each in ledger.read(GOVERNORS_THREAD, ChangeReverted)}
    layers = []
    for applied in (each.event for each in ledger.read(GOVERNORS_THREAD, ChangeApplied)):
        ends = applied.expires_at
        if applied.change not in reverted and (ends is None or ends > ledger.clock()):
            proposed = ledger.at(applied.change, ChangeProposed).event
            layers.append(
                Layer(applied.change, target_of(proposed), proposed.value, ends, applied.replaces)
            )
    return Overlay(tuple(layers))


def read_blocks(ledger: Ledger) -> list[str]:
    blocked = {each.event.pattern: each.position for each in ledger.read(BLOCKS_THREAD, Blocked)}
    lifted = {each.event.pattern: each.position for each in ledger.read(BLOCKS_THREAD, Unblocked)}
    return [pattern for pattern, position in blocked.items() if position > lifted.get(pattern, 0)]


def configured(config: Config, target: Target) -> float:
    match target.setting:
        case "questions":
            return config.profile(target.subject).questions or 0
        case "below_confidence":
            return config.experts.below_confidence
        case "tool":
            return 1


class Settings:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self.overlay = read_overlay(ledger)
        self._ledger = ledger
        self.configure(config)

    def configure(self, config: Config) -> None:
        # A reload or a block replaces it, so read people, rooms and notes from here at each use.
        self.config = config.with_blocks(read_blocks(self._ledger))

    def in_force(self, target: Target) -> float:
        return self.overlay.value(target, configured(self.config, target), self._ledger.clock())

    def questions(self, profile: Profile) -> int | None:
        if profile.tier == TRUSTED or not self.overlay.layers:
            return profile.questions
        return int(min(self.in_force(Target("questions", id)) for id in profile.ids))

    def withdrawn_tools(self, profile: Profile, room: str | None) -> set[str]:
        targets = (layer.target for layer in self.overlay.layers if profile.tier != TRUSTED)
        return {t.tool for t in targets if t.tool and t.subject == room and not self.in_force(t)}

    def window_start(self) -> float:
        """From when a sender's messages count towards their rate limit."""
        return self._ledger.clock() - self.config.limits.question_window_s
