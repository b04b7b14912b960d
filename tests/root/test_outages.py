"""A model or guard that is down costs no question."""

import asyncio
import contextlib

import pytest

from genie_agent.config.load import load
from genie_agent.guard.service import service as guard_service
from genie_agent.llm import client, endpoint
from genie_agent.root.posts import outages
from genie_agent.wire import operator, policy
from support.daemons import until
from support.model import Http, ScriptedModel, replies
from support.site import MODEL_KEY, STRANGER, random_secret

PATIENT = {"outage_wait_s": 300}


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE_S", 0)
    monkeypatch.setattr(client, "_REST_S", 0)
    monkeypatch.setattr(outages, "PAUSES_S", (0.02, 0.05))
    monkeypatch.setattr(outages, "PROBE_EVERY_S", 0.05)
    monkeypatch.setattr(outages, "TELL_ASKER_AFTER_S", 0)
    monkeypatch.setattr(outages, "TELL_OWNER_AFTER_S", 0)


async def status(genie):
    return await genie.client.call(operator.ReadStatus(), operator.Status)


async def inbox(genie, count):
    await until(lambda: len(genie.parts.ledger.newest(outages.OwnerTold, 9)) >= count)
    return [m.text for m in (await genie.client.call(policy.ReadInbox(), policy.Inbox)).messages]


@pytest.mark.parametrize(
    ("roles", "part"),
    [
        (["tier1"], "model server"),
        (["verdict_in", "verdict_out"], "guard"),
        (["verdict_out"], "guard"),
    ],
)
async def test_a_question_waits_and_everyone_is_told_once(genie, model, roles, part):
    await genie.start(limits=PATIENT)
    sound = dict(model.defaults)
    model.defaults |= dict.fromkeys(roles, Http(502))
    await genie.submit(sender=STRANGER)
    (told,) = await inbox(genie, 1)
    assert f"The {part} has been down since" in told
    report = await status(genie)
    assert not report.healthy
    assert "HTTP 502" in report.daemons[part]
    model.defaults |= sound
    notice, answer = await genie.posts()
    assert f"my {part} is unavailable" in notice.body
    assert "5 minutes" in notice.body
    assert answer.kind == "answer"
    assert len(await genie.events("ModelCalled")) == 1
    assert f"The {part} works again." in await inbox(genie, 2)
    assert (await status(genie)).healthy


async def test_a_question_waits_for_the_guards_daemon(genie, site):
    await genie.start(with_guard=False, limits=PATIENT)
    await genie.submit(sender=STRANGER)
    await inbox(genie, 1)
    async with guard_service(load(str(site.config))):
        assert [post.kind for post in await genie.posts()] == ["notice", "answer"]


async def test_the_wait_ends_and_the_outage_is_seen_to_end_with_nobody_asking(genie, model):
    await genie.start(limits={"outage_wait_s": 0.3})
    model.defaults["tier1"] = Http(503)
    await genie.submit()
    *_, last = await genie.posts()
    assert last.failed
    assert "HTTP 503" in last.body
    await inbox(genie, 1)
    model.defaults["tier1"] = replies()
    await inbox(genie, 2)
    assert (await status(genie)).healthy


async def test_a_request_that_alone_fails_is_no_outage(genie, model):
    await genie.start(limits=PATIENT)
    model.defaults["tier1"] = lambda request: Http(500) if "tools" in request.body else replies()
    await genie.submit()
    assert (await genie.posts())[-1].failed


async def test_the_standby_takes_over_with_its_own_key_and_hands_back(genie, site, model):
    sound, key = dict(model.defaults), random_secret("standby")
    with contextlib.closing(ScriptedModel()) as second:
        standby = {"base_url": second.url, "id": "second", "key_file": site.secret("second", key)}
        await genie.start(model={"standby": standby})
        model.defaults |= dict.fromkeys(sound, Http(502))
        assert (await genie.ask(sender=STRANGER)).kind == "answer"
        (work,), (verdict,) = second.seen("tier1")[:1], second.seen("verdict_in")
        assert (work.body["model"], work.headers["Authorization"]) == ("second", f"Bearer {key}")
        assert "Authorization" not in verdict.headers
        assert MODEL_KEY not in str(second.requests)
        assert "The standby answers" in (await inbox(genie, 1))[0]
        model.defaults |= sound
        await inbox(genie, 2)
        second.requests.clear()
        await genie.ask(sender=STRANGER)
        assert second.requests == []


async def test_a_deadline_stands_still_during_the_wait():
    async with asyncio.timeout(0.05) as deadline:
        due, patience = deadline.when(), outages.Patience(None, deadline)
        with patience.paused():
            with patience.paused():
                await asyncio.sleep(0.1)
            assert deadline.when() is None
        assert deadline.when() == due + patience.waited_s


@pytest.mark.parametrize(("role", "part"), [("tier1", "model server"), ("verdict_out", "guard")])
async def test_a_refused_key_is_reported_but_not_waited_for(genie, model, role, part):
    await genie.start(limits=PATIENT)
    model.defaults[role] = Http(401)
    assert (await genie.ask(sender=STRANGER)).failed
    assert "HTTP 401" in (await inbox(genie, 1))[0]
    assert "HTTP 401" in (await status(genie)).daemons[part]
