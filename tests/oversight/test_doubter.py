import asyncio
import json

import pytest

from genie_agent.root.ledger import events
from genie_agent.wire import matrix
from support.daemons import reached, until
from support.model import Http, calls, replies, says, verdict
from support.site import STRANGER

DOUBT = "Does that option really exist?"
SILENCE = says('{"question": null}')
DOUBTS = says(json.dumps({"question": DOUBT}))
WITHDRAWS = replies("**Withdrawn:** there is no such option.")


@pytest.fixture(autouse=True)
def doubter(site, model):
    site.configure(doubter={"enabled": True})
    model.defaults["doubt"] = SILENCE


async def settled(genie, count=1):
    ledger = genie.parts.ledger
    await until(lambda: len(ledger.newest(events.DoubtSettled, 9)) == count)
    return ledger.newest(events.DoubtSettled, 1)[0].event.outcome


async def doubter_is_idle():
    await until(
        lambda: not any("TasksByKey" in str(task.get_coro()) for task in asyncio.all_tasks())
    )


async def test_it_is_off_by_default(genie, model):
    await genie.start(doubter=None)
    await genie.ask(sender=STRANGER)
    await doubter_is_idle()
    assert model.roles == ["verdict_in", "tier1", "verdict_out"]


async def test_it_sees_the_question_and_answer_but_no_steps_and_has_no_tools(genie, model):
    model.script("tier1", calls("recall", query="a private train of thought"), replies("Use foo."))
    await genie.ask("Why is it so?", sender=STRANGER)
    await doubter_is_idle()
    (request,) = model.seen("doubt")
    assert all(words in request.text for words in ("Why is it so?", "Use foo.", "outbound: allow"))
    assert "train of thought" not in request.text
    assert "tools" not in request.body
    assert not await genie.events("DoubtRaised")


async def test_a_withdrawal_is_a_correction_in_the_thread_that_the_owner_hears_of(
    room, genie, model
):
    model.script("doubt", DOUBTS)
    model.script("tier1", replies(), WITHDRAWS)
    anchor = await room.say(STRANGER, "Why?")
    assert await settled(genie) == "withdrawn"
    await room.settle()
    assert room.posts[1].body.startswith("**Correction.**")
    assert room.posts[1].body.endswith("\n\nthere is no such option.")
    (told,) = [sent for sent in room.delivered.values() if isinstance(sent, matrix.TellOwner)]
    assert (DOUBT in told.text, told.event) == (True, anchor)
    assert DOUBT in model.seen("verdict_in")[-1].text
    assert f'<untrusted source="doubt">\n{DOUBT}' in model.seen("tier1")[-1].last
    await doubter_is_idle()
    assert len(model.seen("doubt")) == 1


@pytest.mark.parametrize(
    ("source", "quote", "outcome"),
    [
        ("question", "it says undefined", "supported"),
        ("question", "words that nobody wrote", "unsettled"),
        ("doubt", DOUBT, "unsettled"),
    ],
)
async def test_support_is_checked_and_stays_out_of_the_room(
    genie, model, inbox, source, quote, outcome
):
    model.script("doubt", DOUBTS)
    model.script(
        "tier1", replies(), replies("It holds.", evidence=[{"source": source, "quote": quote}])
    )
    await genie.ask("Why? it says undefined", sender=STRANGER)
    assert await settled(genie) == outcome
    assert len(await genie.posts()) == 1
    assert "It holds." in (await inbox())[0]
    offered = {tool["function"]["name"] for tool in model.seen("tier1")[-1].body["tools"]}
    assert offered.isdisjoint({"write", "edit", "clone", "web_fetch"})


async def test_a_correction_that_the_guard_blocks_is_made_in_fixed_words(genie, model):
    model.script("doubt", DOUBTS)
    model.script("tier1", replies(), WITHDRAWS)
    model.script("verdict_out", verdict("pass"), verdict("block", reason="private"))
    await genie.submit(sender=STRANGER)
    await settled(genie)
    assert (await genie.posts())[-1].body.endswith("Please do not rely on that answer.")


@pytest.mark.parametrize(
    ("reply", "guard"),
    [(DOUBTS, verdict("reject", reason="an order")), (says("{"), None), (Http(400), None)],
)
async def test_a_refused_or_broken_doubt_reaches_nobody(genie, model, reply, guard):
    model.script("doubt", reply)
    model.script("verdict_in", verdict("allow"), guard)
    await genie.ask(sender=STRANGER)
    await doubter_is_idle()
    assert (len(model.seen("doubt")), len(model.seen("tier1"))) == (1, 1)


@pytest.mark.parametrize("thread", ["t", "another"])
@pytest.mark.parametrize("stage", ["doubt", "tier1"])
async def test_it_gives_way_to_the_next_question(genie, model, stage, thread):
    await genie.start(model={"max_concurrent": 1})
    model.script("tier1", replies())
    held = model.hold(stage)
    model.script("doubt", DOUBTS)
    await genie.submit(sender=STRANGER)
    await reached(held)
    model.defaults["doubt"] = SILENCE
    model.script("tier1", replies("Second."))
    assert (await genie.ask("And now?", thread, sender=STRANGER)).body == "Second."


async def test_a_follow_up_outlives_a_restart(genie, model):
    model.script("doubt", DOUBTS)
    model.script("tier1", replies())
    held = model.hold("tier1")
    model.script("tier1", WITHDRAWS)
    await genie.submit(sender=STRANGER)
    await reached(held)
    await genie.start()
    assert await settled(genie) == "withdrawn"
    assert len(await genie.posts()) == 2


async def test_low_precision_mutes_it_for_a_while(genie, model, inbox):
    await genie.start(doubter={"sample": 2, "mute_s": 1000})
    model.defaults["doubt"] = DOUBTS
    for count in (1, 2):
        await genie.submit(thread=f"t{count}", sender=STRANGER)
        await settled(genie, count)
    assert "muted" in (await inbox())[-1]
    await genie.ask(sender=STRANGER)
    await doubter_is_idle()
    assert len(model.seen("doubt")) == 2
    clock = genie.parts.ledger.clock
    genie.parts.ledger.clock = lambda: clock() + 1001
    await genie.submit(sender=STRANGER)
    await settled(genie, 3)
    assert "muted" not in (await inbox())[-1]


async def test_forgetting_takes_the_exchange_too(genie, model, site):
    model.script("doubt", DOUBTS)
    await genie.submit(sender=STRANGER)
    await settled(genie)
    await genie.ask("!forget", sender=STRANGER)
    assert DOUBT.encode() not in site.stored()
