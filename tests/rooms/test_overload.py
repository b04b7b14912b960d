"""More questions than Genie can work on: who waits, who is told what, and who goes first."""

import pytest

from genie_agent.root.posts import notices
from genie_agent.wire.operator import ReadStatus, Status
from support.daemons import reached, until
from support.site import FRIEND, OWNER, STRANGER

# Four turns run at once, and three of them may be one sender's.
SMALL = {"model": {"max_concurrent": 1}, "eval": {"max_concurrent": 1}}


@pytest.fixture(autouse=True)
def told_at_once(monkeypatch):
    monkeypatch.setattr("genie_agent.core.slots.LONG_WAIT_S", 0)


async def flood(room, count, sender=FRIEND):
    return [await room.say(sender, f"flood {number}", wait=False) for number in range(count)]


def said_to(room, question):
    return [sent.post.body for sent in room.delivered.values() if sent.in_reply_to == question]


async def test_those_who_wait_are_told_their_place_once_and_keep_it_over_a_restart(
    room, genie, model
):
    await genie.start(**SMALL)
    held = model.hold("tier1")
    *_, fourth, fifth = await flood(room, 5)
    await until(lambda: len(room.posts) == 2)
    await reached(held)
    again = model.hold("tier1")
    await genie.start()
    await reached(again)
    assert genie.parts.activity.progress(room.thread(fifth).id) == ""
    again.release.set()
    await room.settle()
    for place, question in enumerate([fourth, fifth], 1):
        assert said_to(room, question)[:-1] == [notices.in_line(place).body]
    assert [post.kind for post in room.posts] == ["notice"] * 2 + ["answer"] * 5


@pytest.mark.parametrize("role", ["verdict_in", "tier1"])
async def test_another_sender_skips_the_line_and_the_queue_for_a_model(room, genie, model, role):
    await genie.start(**SMALL)
    first, second = model.hold(role), model.hold(role)
    await flood(room, 8)
    await reached(first)
    question = await room.say(STRANGER, "mine", wait=False)
    if role == "tier1":
        await until(lambda: genie.parts.model.slots.waiting == 3)
    else:
        await until(lambda: genie.parts.activity.progress(room.thread(question).id))
        await genie.client.call(ReadStatus(), Status)  # So the guard has read what was sent before.
    first.release.set()
    await reached(second)
    second.release.set()
    await room.settle()
    assert any("mine" in request.text for request in model.seen(role)[:3])
    assert len(said_to(room, question)) == 1


async def test_another_sender_skips_the_queue_for_evaluations(genie, model, site):
    await genie.start(eval={"max_concurrent": 1})
    slots = genie.parts.evaluator.slots
    async with slots.hold("the test"):
        for number, sender in enumerate([FRIEND] * 4 + [STRANGER]):
            flake = site.flake(f"a = {number};", name=f"f{number}")
            await genie.submit(f"from {sender}", f"t{number}", sender, f"{flake}#a")
            await until(lambda: slots.waiting > number)  # noqa: B023
    for number in range(5):
        await genie.posts(f"t{number}")
    steps = [(await genie.events("StepTaken", f"t{n}"))[0]["position"] for n in range(5)]
    assert sorted(steps).index(steps[-1]) == 1


async def test_one_sender_gets_half_of_the_capacity_and_each_refusal_is_said(room, genie, model):
    await genie.start(limits={"active_threads": 4}, model={"max_concurrent": 1})
    held = model.hold("tier1")
    questions = await flood(room, 10)
    others = [await room.say(sender, "mine", wait=False) for sender in (STRANGER, OWNER)]
    held.release.set()
    await room.settle()
    refused = ["limits.active_threads" in said_to(room, each)[0] for each in questions + others]
    assert refused == [False] * 2 + [True] * 8 + [False] * 2
