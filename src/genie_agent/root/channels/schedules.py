"""The clock as a channel. Each schedule has a thread of its own, and each run is a turn."""

import asyncio
import contextlib
from dataclasses import dataclass
from datetime import datetime

import structlog
from cronsim import CronSim

from genie_agent.config.oversight import Schedule
from genie_agent.daemon.tasks import running
from genie_agent.root.intake.admission import Admission
from genie_agent.root.intake.channel import Channel
from genie_agent.root.ledger.events import ScheduleFired, ThreadOpened
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.owner import OWN_THREADS, own_thread

log = structlog.get_logger()

# A sleep does not notice that the host was suspended, or its clock set.
_LONGEST_SLEEP_S = 300
_ON_TIME_S = 60


@dataclass(frozen=True, kw_only=True)
class Schedules(Channel):
    name = "schedule"

    settings: Settings
    ledger: Ledger
    admission: Admission

    async def start(self, stack: contextlib.AsyncExitStack) -> None:
        if self.settings.config.schedules:
            await stack.enter_async_context(running(self._run()))

    async def _run(self) -> None:
        while True:
            now = self.ledger.clock()
            try:
                self.submit_due(now)
            except Exception:  # They stay due.
                log.exception("cannot submit a schedule; will try again")
            following = min(_tick(each, now) for each in self.settings.config.schedules.values())
            await asyncio.sleep(min(following - self.ledger.clock(), _LONGEST_SLEEP_S))

    def submit_due(self, now: float) -> None:
        """Only the latest time counts, so any number of missed runs make one."""
        for name, schedule in self.settings.config.schedules.items():
            history = own_thread(
                self.ledger, f"{OWN_THREADS}schedule.{name}", self.settings.config.owner_mxid
            )
            last = self.ledger.latest(history.thread_id, ThreadOpened, ScheduleFired)
            due = _tick(schedule, int(now) + 1, reverse=True)
            # After the clock was set back, nothing is made up for, but what falls due still runs.
            if last and (due > last.at or (now - due < _ON_TIME_S < last.at - now)):
                self.admission.submit_scheduled(history, name, int(due))


def _tick(schedule: Schedule, start: float, *, reverse: bool = False) -> float:
    """The nearest time after `start`, or before it."""
    times = CronSim(schedule.cron, datetime.fromtimestamp(start, schedule.zone), reverse=reverse)
    return next(times).timestamp()


CHANNEL = Schedules
