"""Reads the recent record, finds what speaks for a change, and replays each change against it."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator

import structlog

from genie_agent.core.overlay import Target
from genie_agent.core.trust import TRUSTED
from genie_agent.root.ledger import events, waits
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.oversight.changes import PolicyChanger, Proposal
from genie_agent.root.policy.settings import GOVERNORS_THREAD, THRESHOLD, Settings, target_of
from genie_agent.root.tools.toolbox import TOOLS

log = structlog.get_logger()

# Or a flood of rejected messages would keep root reading its ledger.
PAUSE_S = 30.0
_REJECTIONS = 3
_FAULTS = 3
_REACTIONS = 5
THRESHOLD_STEP = 0.1


class Governor:
    def __init__(self, changer: PolicyChanger) -> None:
        self.changer = changer
        self.due = asyncio.Event()

    async def review(self, *, with_reactions: bool) -> None:
        found = _Review(self.changer.settings, self.changer.ledger)
        await found.read(with_reactions)
        # Nothing below waits, so two reviews cannot act on the same evidence.
        for proposal in found.proposals():
            self.changer.propose(proposal)

    async def watch_incidents(self) -> None:
        """It begins with a review, since root may have stopped between an incident and that."""
        while True:
            self.due.clear()
            try:
                await self.review(with_reactions=False)
            except Exception:  # The next review sees the same record.
                log.exception("the governor's review failed")
            await asyncio.sleep(PAUSE_S)
            await self.due.wait()


class _Review:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings = settings
        self._ledger = ledger
        self._questions: dict[str, list[float]] = defaultdict(list)
        self._rejected: dict[Target, set[int]] = defaultdict(set)
        self._faults: dict[Target, list[Record[Event]]] = defaultdict(list)
        self._uses: dict[str, list[tuple[str, int | None]]] = defaultdict(list)
        self._confidences: dict[int, float] = {}
        # By answer: the position of the latest reaction, and whether it accepted the answer.
        self._reactions: dict[int, tuple[int, bool]] = {}
        self._spent: dict[Target, float] = {}

    async def read(self, with_reactions: bool) -> None:
        kinds = [events.MessageReceived, events.MessageRejected, events.Incident, events.StepTaken]
        kinds += [events.Posted, events.ControlUsed] if with_reactions else []
        since = self._ledger.clock() - self._settings.config.governor.window_s
        async for record in self._ledger.scan(since, *kinds):
            self._note(record)

    def proposals(self) -> list[Proposal]:
        ledger = self._ledger
        waiting = {wait.position - 1 for wait in ledger.views.open_waits(kind=waits.POLICY)}
        # Evidence counts once. While a proposal waits, there is no other for the same setting.
        for each in ledger.read(GOVERNORS_THREAD, events.ChangeProposed):
            spent = float("inf") if each.position in waiting else each.position
            self._spent[target_of(each.event)] = spent
        return [*self._rate_limits(), *self._withdrawals(), *self._threshold()]

    def _note(self, record: Record[Event]) -> None:
        match record.event:
            case events.MessageReceived(aside=False, sender=sender):
                self._questions[self._person(sender)].append(record.at)
            case events.MessageRejected():
                message = self._ledger.at(record.turn or 0, events.MessageReceived)
                # A line of context can be left out for what others wrote around it.
                if not message.event.aside:
                    target = Target("questions", self._person(message.event.sender))
                    self._rejected[target].add(message.position)
            case events.Incident(tool=tool) if tool in TOOLS and not TOOLS[tool].ends_turn:
                if room := self._ledger.views.thread(record.thread).room_entry:
                    self._faults[Target("tool", room, tool)].append(record)
            case events.StepTaken(tool=tool):
                self._uses[tool].append((record.thread, record.turn))
            case events.Posted(kind="answer", ends_turn=True):
                if post := self._ledger.at(record.position, Event).body:
                    self._confidences[record.position] = post["confidence"]
            case events.ControlUsed(control="done" | "wrong" | "deeper", answer=int(answer)):
                self._reactions[answer] = record.position, record.event.control == "done"

    def _person(self, sender: str) -> str:
        return self._settings.config.profile(sender).ids[0]

    def _is_fresh(self, target: Target, position: int) -> bool:
        return position > self._spent.get(target, 0)

    def _by_trusted(self, thread: str, turn: int | None) -> bool:
        sender = History(self._ledger, thread, turn).sender
        return self._settings.config.profile(sender).tier == TRUSTED

    def _rate_limits(self) -> Iterator[Proposal]:
        window_s = self._settings.config.limits.question_window_s
        for target, messages in self._rejected.items():
            count = sum(self._is_fresh(target, position) for position in messages)
            limit = int(self._settings.in_force(target)) // 2
            if count >= _REJECTIONS and limit:
                asked = self._questions[target.subject]
                yield Proposal(
                    target,
                    limit,
                    f"The guard rejected {count} of this sender's questions.",
                    f"Replayed, it declines {_declined(asked, limit, window_s)} of their "
                    f"{len(asked)} questions.",
                )

    def _withdrawals(self) -> Iterator[Proposal]:
        thread = self._ledger.views.thread
        for target, faults in self._faults.items():
            fresh = [fault for fault in faults if self._is_fresh(target, fault.position)]
            if len(fresh) < _FAULTS or not self._settings.in_force(target):
                continue
            # One stranger can have many accounts, so no number of strangers is enough.
            vouched = sum(
                thread(fault.thread).expert_tier == TRUSTED
                and self._by_trusted(fault.thread, fault.turn)
                for fault in fresh
            )
            refused = [
                id
                for id, turn in self._uses[target.tool]
                if thread(id).room_entry == target.subject and not self._by_trusted(id, turn)
            ]
            yield Proposal(
                target,
                0,
                f"The tool met {len(fresh)} internal errors there, {vouched} in trusted threads.",
                f"Replayed, it refuses {len(refused)} calls in {len(set(refused))} threads.",
                provokable=not vouched,
            )

    def _threshold(self) -> Iterator[Proposal]:
        if not self._settings.config.experts.by_tier:
            return
        now = self._settings.in_force(THRESHOLD)
        for step, accepted in ((THRESHOLD_STEP, False), (-THRESHOLD_STEP, True)):
            value = min(max(round(now + step, 2), 0), 1)
            moved = [a for a, c in self._confidences.items() if (c < now) != (c < value)]
            reactions = [self._reactions[answer] for answer in moved if answer in self._reactions]
            fresh = [good for at, good in reactions if self._is_fresh(THRESHOLD, at)]
            if (count := fresh.count(accepted)) >= max(_REACTIONS, 2 * len(fresh) / 3):
                yield Proposal(
                    THRESHOLD,
                    value,
                    f"Of {len(fresh)} judged answers between the two values, people "
                    f"{'accepted' if accepted else 'found fault with'} {count}.",
                    f"Replayed, {len(moved)} {'fewer' if accepted else 'more'} of "
                    f"{len(self._confidences)} answers fall below it.",
                    from_reactions=True,
                )
                return


def _declined(asked_at: list[float], limit: int, window_s: float) -> int:
    admitted: deque[float] = deque(maxlen=limit)
    declined = 0
    for at in asked_at:
        if len(admitted) == limit and admitted[0] > at - window_s:
            declined += 1
        else:
            admitted.append(at)
    return declined
