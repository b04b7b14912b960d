"""The governed settings as they are in force: the configuration, with the overlay on it."""

from genie_agent.config.schema import Config
from genie_agent.core.overlay import Layer, Overlay, Target
from genie_agent.core.people import Profile
from genie_agent.core.trust import TRUSTED
from genie_agent.root.ledger.events import ChangeApplied, ChangeProposed, ChangeReverted
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.owner import OWN_THREADS
from genie_agent.root.parts import Parts

THREAD = f"{OWN_THREADS}governor"
THRESHOLD = Target("below_confidence")


def target_of(proposed: ChangeProposed) -> Target:
    return Target(proposed.setting, proposed.subject, proposed.tool)


def read_overlay(ledger: Ledger) -> Overlay:
    reverted = {each.event.change for each in ledger.read(THREAD, ChangeReverted)}
    layers = []
    for applied in (each.event for each in ledger.read(THREAD, ChangeApplied)):
        ends = applied.expires_at
        if applied.change not in reverted and (ends is None or ends > ledger.clock()):
            proposed = ledger.at(applied.change, ChangeProposed).event
            layers.append(
                Layer(applied.change, target_of(proposed), proposed.value, ends, applied.replaces)
            )
    return Overlay(tuple(layers))


def configured(config: Config, target: Target) -> float:
    match target.setting:
        case "questions":
            return config.profile(target.subject).questions or 0
        case "below_confidence":
            return config.experts.below_confidence
        case "tool":
            return 1


def in_force(parts: Parts, target: Target) -> float:
    return parts.overlay.value(target, configured(parts.config, target), parts.ledger.clock())


def questions(parts: Parts, profile: Profile) -> int | None:
    if profile.tier == TRUSTED or not parts.overlay.layers:
        return profile.questions
    return int(min(in_force(parts, Target("questions", id)) for id in profile.ids))


def withdrawn_tools(parts: Parts, profile: Profile, room: str | None) -> set[str]:
    targets = (layer.target for layer in parts.overlay.layers if profile.tier != TRUSTED)
    return {t.tool for t in targets if t.tool and t.subject == room and not in_force(parts, t)}
