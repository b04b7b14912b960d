"""Keeps a turn while its model or guard is down, and tells the asker, the owner and `status`."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

import structlog

from genie_agent.config.schema import Config
from genie_agent.daemon.tasks import TasksByKey
from genie_agent.net.backoff import pauses
from genie_agent.root.ledger.events import OwnerTold
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import CannotRecord, Ledger
from genie_agent.root.posts.owner import moment, own_thread

log = structlog.get_logger()

Result = TypeVar("Result")

MODEL, GUARD = "model server", "guard"
# Down while the standby answers for it, so nobody waits.
FIRST_MODEL = "first model server"
OUTAGES_THREAD = "genie.outages"
TELL_ASKER_AFTER_S = 3
TELL_OWNER_AFTER_S = 60
PROBE_EVERY_S = 10
PAUSES_S = (0.25, 5)
# A call that fails this often, while others succeed in between, is itself at fault.
_STRIKES = 3


class Down(Exception):
    """The message is the cause, in Genie's own words."""

    def __init__(self, cause: str, *, busy: bool = False, grace_s: float = 0) -> None:
        super().__init__(cause)
        self.busy = busy
        # How long any caller tries on, also one that no asker waits for.
        self.grace_s = grace_s


@dataclass
class Outage:
    since: float
    cause: str
    probe: Callable[[], Awaitable[object]]
    is_certain: bool = False
    owner_knows: bool = False


class Patience:
    """One piece of work's share of waiting. Its deadline stands still meanwhile."""

    def __init__(
        self,
        history: History,
        deadline: asyncio.Timeout | None = None,
        tell: Callable[[str], None] = lambda _part: None,
    ) -> None:
        self.history = history
        self.tell = tell
        self._deadline = deadline
        self._waiting = 0
        self._waited_s = self._began = 0.0
        self._due: float | None = None

    @property
    def waited_s(self) -> float:
        now = asyncio.get_running_loop().time()
        return self._waited_s + (now - self._began if self._waiting else 0)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        if not self._waiting:
            self._began = asyncio.get_running_loop().time()
            self._due = self._deadline.when() if self._deadline else None
            self._reschedule(None)
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._waited_s += (paused_s := asyncio.get_running_loop().time() - self._began)
                self._reschedule(self._due and self._due + paused_s)

    def _reschedule(self, when: float | None) -> None:
        if self._deadline:
            with contextlib.suppress(RuntimeError, AssertionError):  # The turn is ending.
                self._deadline.reschedule(when)


_AT_WORK: ContextVar[History | None] = ContextVar("at_work", default=None)


class Outages:
    def __init__(self, config: Config, ledger: Ledger, owner_is_reachable: bool) -> None:
        self.wait_s = config.limits.outage_wait_s
        self._open: dict[str, Outage] = {}
        self._owner = config.owner_mxid
        self._ledger = ledger
        self._owner_is_reachable = owner_is_reachable
        self._patient: dict[History, Patience] = {}
        self._successes: Counter[str] = Counter()
        self._watchers = TasksByKey(self._watch, "outage")

    @property
    def current(self) -> dict[str, Outage]:
        return {part: outage for part, outage in self._open.items() if outage.is_certain}

    async def close(self) -> None:
        await self._watchers.close()

    @contextlib.contextmanager
    def waited_out(self, patience: Patience) -> Iterator[None]:
        """Within it, the calls for that history wait for what is down."""
        self._patient[patience.history] = patience
        token = _AT_WORK.set(patience.history)
        try:
            yield
        finally:
            _AT_WORK.reset(token)
            del self._patient[patience.history]

    def at_work_for(self, sender: str) -> History | None:
        """A worker's tasks inherit it from whichever turn started that worker, so it is checked."""
        history = _AT_WORK.get()
        return history if history in self._patient and history.sender == sender else None

    def waited_s(self, history: History) -> float:
        return self._patient[history].waited_s if history in self._patient else 0

    async def outlast(
        self,
        part: str,
        call: Callable[[], Awaitable[Result]],
        probe: Callable[[], Awaitable[object]],
        history: History | None,
    ) -> Result:
        """Repeats `call` while it raises Down, and raises that once the wait is over."""
        patience = self._patient.get(history) if history else None
        waits, now = pauses(*PAUSES_S), asyncio.get_running_loop().time
        began, strikes, successes = now(), 0, None
        with contextlib.ExitStack() as stack:
            while True:
                try:
                    result = await call()
                except Down as down:
                    if successes is None and patience:
                        stack.enter_context(patience.paused())
                    strikes += not down.busy and successes not in (None, self._successes[part])
                    successes = self._successes[part]
                    if strikes == _STRIKES:
                        raise
                    outage = self.begin(part, str(down), probe)
                    left_s = max(self._left_s(outage, patience), began + down.grace_s - now())
                    if left_s <= 0:
                        raise
                    if patience and self.wait_s and patience.waited_s >= TELL_ASKER_AFTER_S:
                        patience.tell(part)
                    await asyncio.sleep(min(next(waits), left_s))
                else:
                    self.end(part)
                    return result

    def suspect(self, part: str, cause: str, probe: Callable[[], Awaitable[object]]) -> Outage:
        """One call has failed in a way that waiting does not cure. The probe tells if all do."""
        self._watchers.ensure(part)
        return self._open.setdefault(part, Outage(self._ledger.clock(), cause, probe))

    def begin(self, part: str, cause: str, probe: Callable[[], Awaitable[object]]) -> Outage:
        outage = self.suspect(part, cause, probe)
        if not outage.is_certain:
            log.warning("outage", of=part, cause=cause)
        outage.cause, outage.is_certain = cause, True
        return outage

    def end(self, part: str) -> None:
        self._successes[part] += 1
        if (outage := self._open.pop(part, None)) and outage.is_certain:
            log.info("outage over", of=part)
            if outage.owner_knows:
                self._tell_owner(f"The {part} works again.")

    def _left_s(self, outage: Outage, patience: Patience | None) -> float:
        """Time in the queue counts, or each turn there would begin the same wait anew."""
        if patience is None:
            return 0
        lasted_s = self._ledger.clock() - max(outage.since, patience.history.arrival.at)
        return self.wait_s - max(lasted_s, patience.waited_s)

    async def _watch(self, part: str) -> None:
        """It goes on when no question is left to find out that the outage is over."""
        while part in self._open:
            await asyncio.sleep(PROBE_EVERY_S)
            if outage := self._open.get(part):
                try:
                    await outage.probe()
                except Down as down:
                    if self._open.get(part) is outage:
                        self._report_if_lasting(part, self.begin(part, str(down), outage.probe))
                else:
                    self.end(part)

    def _report_if_lasting(self, part: str, outage: Outage) -> None:
        lasted_s = self._ledger.clock() - outage.since
        if not outage.owner_knows and lasted_s >= TELL_OWNER_AFTER_S:
            effect = "The standby answers" if part == FIRST_MODEL else "Questions wait or fail"
            outage.owner_knows = self._tell_owner(
                f"The {part} has been down since {moment(outage.since)}: {outage.cause}. "
                f"{effect} meanwhile. `genie doctor` may say more."
            )

    def _tell_owner(self, words: str) -> bool:
        try:
            with self._ledger.transaction(durable=True):
                history = own_thread(self._ledger, OUTAGES_THREAD, self._owner)
                history.record(OwnerTold(by_matrix=self._owner_is_reachable), {"text": words})
        except CannotRecord:
            return False
        return True
