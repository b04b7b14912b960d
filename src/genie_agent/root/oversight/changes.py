"""A change's life: proposed, applied by itself or by the owner, and reverted."""

from dataclasses import dataclass

from genie_agent.core import overlay
from genie_agent.core.overlay import Target
from genie_agent.core.text import code_block
from genie_agent.core.trust import TRUSTED
from genie_agent.root.ledger import events, waits
from genie_agent.root.ledger.events import ChangeProposed, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import (
    GOVERNORS_THREAD,
    Settings,
    configured,
    read_overlay,
    target_of,
)
from genie_agent.root.posts.outbound import Outbound
from genie_agent.root.posts.owner import moment, own_thread
from genie_agent.wire.envelope import Refused
from genie_agent.wire.policy import DecideChange, ListChanges, PolicyChange, PolicyChanges, State

_PAST_CHANGES_SHOWN = 20


@dataclass(frozen=True)
class Proposal:
    target: Target
    value: float
    # Fixed words and numbers: why, and what it would have done to past threads.
    grounds: str
    effect: str
    from_reactions: bool = False
    provokable: bool = False
    from_model: bool = False


@dataclass(frozen=True)
class PolicyChanger:
    settings: Settings
    ledger: Ledger
    outbound: Outbound

    def propose(self, proposal: Proposal) -> None:
        ledger, config, target = self.ledger, self.settings.config, proposal.target
        before = self.settings.in_force(target)
        trusted = target.setting == "questions" and config.profile(target.subject).tier == TRUSTED
        facts = overlay.Change(
            target.setting,
            before,
            proposal.value,
            against_trusted=trusted,
            from_reactions=proposal.from_reactions,
            provokable=proposal.provokable,
            from_model=proposal.from_model,
        )
        with ledger.transaction(durable=True):
            history = own_thread(ledger, GOVERNORS_THREAD, config.owner_mxid)
            verdict = history.decide(overlay.CHANGE, facts)
            if verdict.effect == "deny":
                return
            proposed = ChangeProposed(
                **vars(target),
                before=before,
                value=proposal.value,
                grounds=proposal.grounds,
                effect=proposal.effect,
            )
            id = history.record(proposed).position
            if verdict.allowed:
                expires_at = ledger.clock() + config.governor.tightening_s
                history.record(events.ChangeApplied(id, by_owner=False, expires_at=expires_at))
                heading = f"I have tightened a setting until {moment(expires_at)}."
                remedy = f"`genie policy revert {id}` undoes it."
            else:
                waits.open_wait(history, waits.POLICY, config.governor.wait_s)
                heading = f"I propose a change, and wait for you. {verdict.reason}"
                remedy = f"`genie policy approve {id}` applies it."
            diff, reasons = (
                code_block(_diff(proposed), "diff"),
                f"{proposed.grounds} {proposed.effect}",
            )
            self.outbound.tell_owner(history, "\n\n".join([heading, diff, reasons, remedy]))
        self.settings.overlay = read_overlay(ledger)

    def is_waiting(self, target: Target) -> bool:
        # A change's wait comes straight after it.
        open_ones = self.ledger.views.open_waits(GOVERNORS_THREAD, waits.POLICY)
        proposed = (self.ledger.at(wait.position - 1, ChangeProposed) for wait in open_ones)
        return any(target_of(each.event) == target for each in proposed)

    async def decide(self, request: DecideChange) -> PolicyChanges:
        ledger, id = self.ledger, request.change
        proposed = {
            each.position: each for each in ledger.read(GOVERNORS_THREAD, ChangeProposed)
        }.get(id)
        if proposed is None:
            raise Refused("invalid", f"there is no change {id}; see `genie policy list`")
        history, state = History(ledger, GOVERNORS_THREAD), _describe(ledger, [proposed])[0].state
        with ledger.transaction(durable=True):
            if request.decision == "approve" and state == "waiting":
                history.record(events.WaitEnded(id + 1, "resolved"))
                history.record(self._approved(proposed))
            elif request.decision == "approve" and state != "in_force":
                raise Refused(
                    "invalid", f"change {id} is {state}, and no longer waits for approval"
                )
            elif request.decision == "revert" and state in ("waiting", "in_force"):
                if state == "waiting":
                    history.record(events.WaitEnded(id + 1, "cancelled"))
                history.record(events.ChangeReverted(id))
        self.settings.overlay = read_overlay(ledger)
        return PolicyChanges(changes=_describe(ledger, [proposed]))

    def _approved(self, proposed: Record[ChangeProposed]) -> events.ChangeApplied:
        """What the owner was shown as a tightening stays one, whatever has changed since."""
        event, replaces = proposed.event, None
        if overlay.direction(event.setting, event.before, event.value) == "loosening":
            replaces = configured(self.settings.config, target_of(event))
        return events.ChangeApplied(proposed.position, by_owner=True, replaces=replaces)


async def list_changes(ledger: Ledger, _request: ListChanges) -> PolicyChanges:
    changes = _describe(ledger, ledger.read(GOVERNORS_THREAD, ChangeProposed))
    past, latest = changes[:-_PAST_CHANGES_SHOWN], changes[-_PAST_CHANGES_SHOWN:]
    return PolicyChanges(changes=[c for c in past if c.state in ("waiting", "in_force")] + latest)


def _describe(ledger: Ledger, proposals: list[Record[ChangeProposed]]) -> list[PolicyChange]:
    states: dict[int, tuple[State, float | None]] = {}
    # A change's wait comes straight after it.
    for wait in ledger.views.open_waits(GOVERNORS_THREAD, waits.POLICY):
        states[wait.position - 1] = "waiting", wait.expires_at
    states |= {
        r.event.change: ("expired", None)
        for r in ledger.read(GOVERNORS_THREAD, events.ChangeApplied)
    }
    states |= {x.id: ("in_force", x.expires_at) for x in read_overlay(ledger).layers}
    for reverted in ledger.read(GOVERNORS_THREAD, events.ChangeReverted):
        states[reverted.event.change] = "reverted", None

    def describe(id: int, event: ChangeProposed) -> PolicyChange:
        state, until = states.get(id, ("unapproved", None))
        return PolicyChange(
            id=id,
            state=state,
            direction=overlay.direction(event.setting, event.before, event.value),
            diff=_diff(event),
            grounds=event.grounds,
            effect=event.effect,
            until=moment(until) if until else None,
        )

    return [describe(each.position, each.event) for each in proposals]


def _diff(change: ChangeProposed) -> str:
    name = {
        "questions": f"questions from {change.subject}",
        "below_confidence": "experts.below_confidence",
        "tool": f"{change.tool} for public senders in {change.subject}",
    }[change.setting]

    def shown(value: float) -> str:
        return ("offered" if value else "withdrawn") if change.tool else f"{value:g}"

    return f"- {name}: {shown(change.before)}\n+ {name}: {shown(change.value)}"
