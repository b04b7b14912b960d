import signal
from functools import partial

import pytest

from genie_agent.wire import matrix
from support.daemons import reached, until
from support.model import calls, replies
from support.site import FRIEND, STRANGER

OTHER = "@other:example.org"


async def used(genie, thread):
    return [event["facts"]["control"] for event in await genie.events("ControlUsed", thread.id)]


@pytest.mark.parametrize("sender", [STRANGER, FRIEND])
async def test_accepting_closes_the_thread_until_the_next_message(room, sender):
    thread = await room.say(STRANGER, "Why?")
    await room.react(sender, "✅\ufe0f")
    assert (room.thread(thread).closed, len(room.posts)) == (True, 1)
    await room.say(STRANGER, "One more thing", thread)
    assert not room.thread(thread).closed
    await room.say(sender, "!DONE thanks", thread)
    assert room.thread(thread).closed


async def test_a_thumb_down_is_recorded_against_the_answer(room, genie):
    thread = room.thread(await room.say(STRANGER, "Why?"))
    await room.react(STRANGER, "👎🏽")
    (control,) = await genie.events("ControlUsed", thread.id)
    answer, _noted = await genie.events("Posted", thread.id)
    assert (control["facts"]["control"], control["facts"]["answer"]) == (
        "wrong",
        answer["position"],
    )


async def test_anyone_elses_control_has_no_effect(room, genie, model):
    anchor = await room.say(FRIEND, "Why?")
    before = room.thread(anchor)
    for text in ("!done", "!deeper", "!trust", "!human", "!stop", "!forget", "✅"):
        await room.say(OTHER, text, anchor, mention=True)
    for emoji in "✅👎🔍":
        await room.react(OTHER, emoji)
    assert (room.thread(anchor), len(room.posts), len(model.requests)) == (before, 1, 3)
    await room.say(OTHER, "!help", anchor)
    assert await used(genie, before) == ["help"]
    assert "`!forget`" in room.posts[-1].body


async def test_only_a_trusted_sender_raises_the_tier_and_only_until_public_text(genie):
    await genie.ask(sender=FRIEND)
    await genie.ask(sender=STRANGER)
    assert (await genie.ask("!trust", sender=STRANGER)).failed
    await genie.ask("!trust", sender=FRIEND)
    assert genie.thread().trusted
    assert genie.thread().fell_at is not None
    await genie.ask(sender=STRANGER)
    assert not genie.thread().trusted


async def test_deeper_says_when_there_is_no_expert(genie):
    await genie.ask(sender=STRANGER)
    assert "No expert" in (await genie.ask("🔍", sender=STRANGER)).body


async def test_human_tells_the_owner_once_and_waits_for_a_trusted_reply(room, genie, model):
    thread = await room.say(STRANGER, "Why?")
    await room.say(STRANGER, "!human", thread)
    await room.say(STRANGER, "!human", thread)
    (call,) = [sent for sent in room.delivered.values() if isinstance(sent, matrix.TellOwner)]
    assert STRANGER in call.text
    await genie.start()
    await room.say(OTHER, "I am no owner", thread)
    assert genie.parts.ledger.views.open_waits()
    await room.say(FRIEND, "Try this", thread)
    (ended,) = await genie.events("WaitEnded", room.thread(thread).id)
    assert ended["facts"]["outcome"] == "resolved"
    assert len(model.seen("tier1")) == 1


async def test_a_wait_expires_with_a_notice(genie):
    await genie.start(limits={"human_wait_s": 0.05})
    await genie.submit("!human")
    await until(lambda: not genie.parts.ledger.views.open_waits())
    assert "Nobody has come" in (await genie.posts())[-1].body


async def test_stop_cancels_the_turn_and_clears_typing(room, model):
    held = model.hold("tier1")
    thread = await room.say(STRANGER, "Why?", wait=False)
    await reached(held)
    await room.say(STRANGER, "!stop", thread)
    held.release.set()
    await until(lambda: getattr(room.other_requests[-1], "typing", True) is False)
    await room.say(STRANGER, "Again", thread)
    assert [post.body for post in room.posts] == ["Stopped.", "Add the missing attribute."]


async def test_forget_leaves_nothing_in_the_state_folder(room, model, site):
    await room.say(OTHER, "KEPT")
    model.script("tier1", calls("grep", pattern="PRIVATE"), replies("PRIVATE answer"))
    thread = await room.say(STRANGER, "PRIVATE question", file=("PRIVATE.txt", b"PRIVATE\n" * 9999))
    await room.say(OTHER, "PRIVATE aside", thread)
    held = model.hold("tier1", replies("PRIVATE late answer"))
    await room.say(STRANGER, "PRIVATE follow-up", thread, wait=False)
    await reached(held)
    await room.say(STRANGER, "!forget", thread)
    held.release.set()
    assert "erased" in room.posts[-1].body
    assert not site.files("PRIVATE*")
    await room.say(STRANGER, "Anything left?", thread)
    assert "PRIVATE" not in model.seen("tier1")[-1].text
    assert b"PRIVATE" not in site.stored()
    assert b"KEPT" in site.stored()


def test_ctrl_c_stops_the_question_for_good(site, model):
    held = model.hold("tier1")
    # A shell's background job would hand down a SIGINT that is ignored.
    reset = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    asking = site.start("ask", "Why?", "--thread", "t", preexec_fn=reset)
    assert held.reached.wait(60)
    asking.send_signal(signal.SIGINT)
    assert asking.wait(60) == 130
    assert "TurnCancelled" in site.run("log", "t").stdout
