import asyncio
import dataclasses
import json

import pytest

from genie_agent.root.oversight import governor
from genie_agent.root.oversight.changes import Proposal
from genie_agent.root.policy import settings
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.wire import policy
from genie_agent.wire.envelope import Refused
from support.daemons import until
from support.model import calls, replies, verdict
from support.site import FRIEND, STRANGER

OTHER = "@other:example.org"


async def changes(genie):
    return (await genie.client.call(policy.ListChanges(), policy.PolicyChanges)).changes


async def reviewed(genie):
    await genie.parts.governor.review(with_reactions=True)
    return await changes(genie)


async def decide(genie, change, decision):
    request = policy.DecideChange(change=change, decision=decision)
    return (await genie.client.call(request, policy.PolicyChanges)).changes[0].state


async def abuse(genie, model, sender=STRANGER):
    for _ in range(3):
        model.script("verdict_in", verdict("reject", reason="abuse"))
        await genie.ask(sender=sender)


async def test_abuse_lowers_that_senders_limit_alone_until_it_expires(
    genie, model, inbox, monkeypatch
):
    monkeypatch.setattr(governor, "PAUSE_S", 0)
    await genie.start(governor={"after_incidents": True}, limits={"public_questions": 4})
    await abuse(genie, model)
    await until(lambda: genie.parts.settings.overlay.layers)
    (notice,) = await inbox()
    assert f"- questions from {STRANGER}: 4\n+ questions from {STRANGER}: 2" in notice
    assert "it declines 1 of their 3 questions" in notice
    await genie.start(limits={"question_window_s": 10**6})
    assert "limit of 2" in (await genie.ask(sender=STRANGER)).body
    assert not (await genie.ask(sender=OTHER)).failed
    clock = genie.parts.ledger.clock
    genie.parts.ledger.clock = lambda: clock() + 24 * 3600
    assert not (await genie.ask(sender=STRANGER)).failed
    assert [change.state for change in await reviewed(genie)] == ["expired"]


async def test_a_trusted_sender_is_never_limited(genie, model):
    await genie.start(people={"friend": {"ids": [FRIEND], "questions": 8}})
    await abuse(genie, model, FRIEND)
    assert await reviewed(genie) == []


async def test_the_command_lists_and_reverts_and_the_evidence_is_then_spent(genie, model, site):
    await abuse(genie, model)
    (change,) = await reviewed(genie)
    run = await asyncio.to_thread(site.run, "policy", "revert", change.id)
    assert f"{change.id}  tightening, reverted" in run.stdout
    assert not genie.parts.settings.overlay.layers
    with pytest.raises(Refused, match="no longer waits"):
        await decide(genie, change.id, "approve")
    with pytest.raises(Refused, match="no change 1;"):
        await decide(genie, 1, "revert")
    await reviewed(genie)
    await genie.stop()
    listed = json.loads(site.run("policy", "list", "--json").stdout)
    assert [each["state"] for each in listed] == ["reverted"]
    assert "I have tightened" in site.run("inbox").stdout


@pytest.mark.parametrize(("witness", "state"), [(OTHER, "waiting"), (FRIEND, "in_force")])
async def test_strangers_alone_cannot_take_a_tool_from_a_room(
    room, genie, model, monkeypatch, witness, state
):
    async def broken(_context, _arguments):
        raise RuntimeError

    async def is_offered_to(sender):
        await room.say(sender, "Why?")
        return '"name": "ls"' in json.dumps(model.seen("tier1")[-1].body["tools"])

    broken_tool = dataclasses.replace(TOOLS["ls"], run=broken, available=lambda *_: True)
    monkeypatch.setitem(TOOLS, "ls", broken_tool)
    for sender in (STRANGER, STRANGER, witness):
        model.script("tier1", calls("ls"))
        await room.say(sender, "Why?")
    (change,) = await reviewed(genie)
    assert (change.state, await is_offered_to(OTHER)) == (state, state == "waiting")
    assert await decide(genie, change.id, "approve") == "in_force"
    assert (await is_offered_to(OTHER), await is_offered_to(FRIEND)) == (False, True)


async def test_a_threshold_drawn_from_reactions_waits_for_the_owner(genie, model, site):
    await genie.start(experts={"trusted": {"token_file": site.secret("expert", "x")}})
    model.defaults["tier1"] = replies(
        confidence=0.85, evidence=[{"source": "question", "quote": "?"}]
    )
    for _ in range(5):
        await genie.ask()
        await genie.ask("👎")
    await reviewed(genie)
    await genie.start()
    (change,) = await reviewed(genie)
    assert (change.state, change.direction) == ("waiting", "loosening")
    assert change.effect == "Replayed, 5 more of 5 answers fall below it."
    assert genie.parts.settings.in_force(settings.THRESHOLD) == 0.8
    await decide(genie, change.id, "approve")
    await genie.submit()
    await until(lambda: genie.parts.ledger.views.open_waits("t", "expert"))
    assert (await genie.events("Escalated"))[0]["facts"]["reason"] == "confidence"


async def test_a_proposal_that_nobody_approves_lapses(genie):
    await genie.start(governor={"wait_s": 0.01})
    genie.parts.governor.changer.propose(Proposal(settings.THRESHOLD, 0.5, "", ""))
    await until(lambda: not genie.parts.ledger.views.open_waits())
    assert [change.state for change in await changes(genie)] == ["unapproved"]
