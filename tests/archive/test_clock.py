"""Setting the host's clock ages nothing, and real time does."""

import asyncio
import contextlib
import sqlite3
import time
from functools import partial

import pytest

from genie_agent.daemon.steady_clock import SteadyClock
from genie_agent.dispatcher.journal import Journal
from genie_agent.root import assembly
from genie_agent.root.ledger.store import Ledger
from support.daemons import until
from support.site import STRANGER

DAY_S = 86400


@pytest.fixture
def shift(monkeypatch):
    """Sets the host's clock that many days off."""
    real = time.time
    monkeypatch.setattr(assembly, "Ledger", partial(Ledger, clock=lambda: time.time()))
    return lambda days: monkeypatch.setattr(time, "time", lambda: real() + days * DAY_S)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("shifts", [[0, 400, 800, 0, 400], [-9000, 0], [0, -400, 0]])
async def test_a_jump_ends_no_thread_and_no_wait(genie, site, shift, shifts, restarts):
    shift(shifts[0])
    await genie.ask("KEPT question")
    await genie.ask("!human", "waiting")
    for days in shifts[1:]:
        shift(days)
        if restarts:
            await genie.start()
        await genie.parts.janitor.make_round()
        assert not genie.thread().closed
        assert b"KEPT question" in site.stored()
        (wait,) = genie.parts.ledger.views.open_waits()
        assert 2 * DAY_S < wait.expires_at - time.time() <= 3 * DAY_S


async def test_questions_asked_under_a_wrong_clock_do_not_count_for_ever(genie, shift):
    await genie.start(limits={"public_questions": 1})
    shift(400)
    await genie.ask(sender=STRANGER)
    shift(0)
    assert (await genie.ask(sender=STRANGER)).kind == "answer"
    assert "limit of 1" in (await genie.ask(sender=STRANGER)).body


async def test_threads_age_while_genie_is_stopped_and_the_clock_is_set_back(genie, site, shift):
    await genie.ask("OLD question")
    await genie.stop()
    shift(-400)
    await asyncio.sleep(0.3)
    await genie.start(
        archive=dict.fromkeys(["close_after_s", "collect_after_s", "retention_s"], 0.3)
    )
    await until(lambda: genie.parts.ledger.views.archive_states.of("t").in_ledger == 0)
    assert await genie.events("ThreadExpired")


@pytest.mark.parametrize(("days_off", "days_aged"), [(2, 2), (400, 7), (-400, 0)])
def test_across_a_reboot_the_host_is_believed_within_bounds(shift, days_off, days_aged):
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        start = partial(SteadyClock, db, last_used=None, reboot_s=7 * DAY_S)
        before = start().now()
        db.execute("UPDATE steady_clock SET boot = 'an earlier one', uptime = 1e9")
        shift(days_off)
        assert round((start().now() - before) / DAY_S) == days_aged
        assert round((start().now() - before) / DAY_S) == days_aged


def test_a_jump_does_not_age_an_experts_conversation(tmp_path, shift):
    with contextlib.closing(Journal(tmp_path)) as journal:
        journal.accept("t", "key", "Why?", 0, None)
    shift(400)
    with contextlib.closing(Journal(tmp_path)) as journal:
        assert journal.steady.now() - journal.used_at("t") < DAY_S
