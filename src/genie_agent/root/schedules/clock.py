"""Submits each schedule's message when it is due."""

import asyncio
from datetime import datetime

import structlog
from cronsim import CronSim

from genie_agent.config.oversight import Schedule
from genie_agent.root import inbound
from genie_agent.root.ledger.events import ScheduleFired, ThreadOpened
from genie_agent.root.owner import OWN_THREADS, own_thread
from genie_agent.root.parts import Parts

log = structlog.get_logger()

# A sleep does not notice that the host was suspended, or its clock set.
_LONGEST_SLEEP_S = 300
_ON_TIME_S = 60


class Clock:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        parts = self._parts
        while True:
            now = parts.ledger.clock()
            try:
                submit_due(parts, now)
            except Exception:  # They stay due.
                log.exception("cannot submit a schedule; will try again")
            following = min(_tick(each, now) for each in parts.config.schedules.values())
            await asyncio.sleep(min(following - parts.ledger.clock(), _LONGEST_SLEEP_S))


def submit_due(parts: Parts, now: float) -> None:
    """Only the latest time counts, so any number of missed runs make one."""
    for name, schedule in parts.config.schedules.items():
        history = own_thread(parts.ledger, f"{OWN_THREADS}schedule.{name}", parts.config.owner_mxid)
        last = parts.ledger.latest(history.thread_id, ThreadOpened, ScheduleFired)
        due = _tick(schedule, int(now) + 1, reverse=True)
        # After the clock was set back, nothing is made up for, but what falls due still runs.
        if last and (due > last.at or (now - due < _ON_TIME_S < last.at - now)):
            inbound.submit_scheduled(parts, history, name, int(due))


def _tick(schedule: Schedule, start: float, *, reverse: bool = False) -> float:
    """The nearest time after `start`, or before it."""
    times = CronSim(schedule.cron, datetime.fromtimestamp(start, schedule.zone), reverse=reverse)
    return next(times).timestamp()
