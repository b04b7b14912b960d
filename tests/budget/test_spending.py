import time

import pytest

from support.daemons import reached
from support.model import calls, replies
from support.room import ROOM
from support.site import FRIEND, STRANGER


async def test_the_level_is_by_room_and_tier(room, genie):
    await genie.start(
        budget={"trusted": "open"}, matrix={"room": {ROOM.entry: {"budget": {"public": "tight"}}}}
    )
    await genie.ask(sender=STRANGER)
    threads = ["t", *[room.thread(await room.say(who, "Why?")).id for who in (STRANGER, FRIEND)]]
    levels = [(await genie.events("TurnStarted", id))[0]["facts"]["level"] for id in threads]
    assert levels == ["normal", "tight", "open"]


async def test_a_request_asks_for_no_more_than_is_left(genie, model):
    await genie.start(budget={"normal": {"tokens": 6500}})
    assert (await genie.ask("hello")).kind == "answer"
    (asked,) = await genie.events("ModelAsked")
    assert model.requests[0].body["max_tokens"] < 4096
    assert asked["facts"]["reserved"] < 6500


@pytest.mark.parametrize(
    ("usage", "estimated"),
    [(1500, False), (1, True), (10**9, True), (-5, True), ("many", True), (None, True)],
)
async def test_missing_or_absurd_usage_is_estimated_and_marked(genie, model, usage, estimated):
    model.script("tier1", replies() | {"usage": {"total_tokens": usage}})
    await genie.ask("hello")
    (called,) = await genie.events("ModelCalled")
    assert called["facts"]["estimated"] == estimated
    assert 1000 < called["facts"]["tokens"] < 5000


async def test_a_turn_that_is_running_out_of_time_replies_early(genie, model):
    await genie.start()
    ledger = genie.parts.ledger

    def slow(_request):
        time.sleep(0.01)
        ledger.clock = lambda: began + 899.999
        return calls("recall", query="overlay")

    began = ledger.clock()
    ledger.clock = lambda: began
    model.defaults["tier1"] = slow
    assert (await genie.ask()).kind == "answer"
    assert model.roles == ["tier1", "draft", "verification"]


async def test_a_restart_does_not_use_up_the_call_kept_for_the_reply(genie, model):
    await genie.start(budget={"normal": {"calls": 1}})
    held = model.hold("draft")
    await genie.submit()
    await reached(held)
    await genie.start()
    assert [post.kind for post in await genie.posts()] == ["answer"]
