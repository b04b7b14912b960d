"""What reaches root, through restarts and faults."""

import asyncio
import contextlib
import itertools

import pytest

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.matrix import apologies, sync, timeline
from genie_agent.matrix.service import service
from genie_agent.matrix.state import State
from genie_agent.net.backoff import pauses
from support.daemons import until


async def test_each_kind_of_event_is_reported_and_chatter_is_not(channel, bot, bob, chat):
    await channel.start(chat)
    await bob.say(chat, "chatter")
    await bob.say(chat, "a notice", to=bot.id, msgtype="m.notice")
    question = await bob.say(chat, "why?", to=bot.id)
    await channel.until_heard(question)
    await channel.deliver(chat, question)
    await bob.edit(chat, question, "how?")
    await bob.react(chat, question, "✅")
    await until(lambda: len(channel.heard) == 3)
    await bob.delete(chat, question)
    await until(lambda: len(channel.heard) == 4)
    message, edit, reaction, deletion = (report for _, report in channel.heard)
    assert (message.line.text, message.line.sender, message.room.entry) == ("why?", bob.id, chat)
    assert (edit.text, reaction.emoji) == ("how?", "✅")
    assert edit.target == reaction.target == deletion.target == question


async def test_all_that_came_during_downtime_is_reported_in_order(channel, bot, bob, chat):
    await channel.start(chat)
    await channel.until_heard(await bob.say(chat, "before", to=bot.id))
    await channel.until_heard(await bob.say(chat, "perhaps not yet acknowledged", to=bot.id))
    await channel.stop()
    missed = [f"question {number}" for number in range(60)]
    for text in missed:
        last = await bob.say(chat, text, to=bot.id)
    await channel.start()
    await channel.until_heard(last)
    assert [text for text in channel.texts if "perhaps" not in text] == ["before", *missed]


async def test_catching_up_ends_at_what_was_seen_though_the_server_reads_on(
    proxy, channel, bot, bob, chat, monkeypatch
):
    proxy.rewrite("/messages", lambda query: {k: v for k, v in query.items() if k != "to"})
    monkeypatch.setattr(sync, "_TIMELINE_LIMIT", 1)
    await channel.start(chat)
    for text in ("old", "perhaps not yet acknowledged"):
        await channel.until_heard(await bob.say(chat, text, to=bot.id))
    await channel.stop()
    said = [await bob.say(chat, text, to=bot.id) for text in "abc"]
    await channel.start()
    await channel.until_heard(said[-1])
    assert [text for text in channel.texts if "perhaps" not in text] == ["old", *"abc"]


async def test_its_display_name_still_addresses_it_after_restarts(channel, bot, bob, chat):
    await bot.client.set_displayname("Lamp")
    for _ in range(3):
        await channel.start(chat)
        assert (await channel.until_heard(await bob.say(chat, "Lamp: why?"))).addressed


async def test_an_event_that_root_did_not_acknowledge_comes_again(channel, bot, bob, chat):
    await channel.start(chat)
    channel.acknowledging.clear()
    question = await bob.say(chat, "why?", to=bot.id)
    await channel.until_heard(question)
    await channel.start()
    await until(lambda: len(channel.heard) == 2)
    assert [key for key, _ in channel.heard] == [question, question]


async def test_after_long_downtime_deletions_count_and_the_room_is_told(
    channel, site, bot, bob, chat, monkeypatch
):
    site.configure(matrix={"admission": "public"})
    await channel.start(chat)
    await channel.stop()
    await bob.say(chat, "long ago", to=bot.id)
    await bob.delete(chat, await bob.say(chat, "regretted"))
    monkeypatch.setattr(sync, "RECENT_S", 0)
    await channel.start()
    await until(lambda: channel.heard)
    assert [report.kind for _, report in channel.heard] == ["room_deletion"]
    assert [post["body"] for post in await bob.posts(chat, bot.id, 1)] == [apologies.MISSED]


@pytest.mark.parametrize("sent_at", [-1, 1])
async def test_a_backdated_reply_neither_hides_nor_holds_up_other_events(
    proxy, channel, site, bot, bob, chat, sent_at
):
    """The sender's own server sets the time, and nobody checks what a reply names."""
    site.configure(matrix={"admission": "public"})
    await channel.start(chat)
    await channel.until_heard(await bob.say(chat, "first", to=bot.id))
    await channel.stop()

    def event(id, at, **content):
        content |= {"msgtype": "m.text"}
        fields = {"type": "m.room.message", "sender": bob.id, "content": content}
        return fields | {"event_id": id, "origin_server_ts": at}

    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": "$unfetchable"}}}
    events = [
        event("$before", 2**52, body=f"{bot.id}: before"),
        event("$backdated", sent_at, body="so?", **reply),
        event("$after", 2**52, body=f"{bot.id}: after"),
    ]
    joined = {chat: {"timeline": {"events": events}}}
    proxy.fail("/sync", 200, {"next_batch": "x", "rooms": {"join": joined}})
    proxy.fail("$unfetchable", 500, {"errcode": "M_UNKNOWN"}, times=99)
    await channel.start()
    await channel.until_heard("$after")
    assert channel.texts[-2:] == ["before", "after"]


async def test_the_room_is_told_of_a_gap_too_long_to_read(channel, bot, bob, chat, monkeypatch):
    await channel.start(chat)
    await channel.stop()
    for text in "abcd":
        last = await bob.say(chat, text, to=bot.id)
    monkeypatch.setattr(sync, "_TIMELINE_LIMIT", 1)
    monkeypatch.setattr(timeline, "_PAGE", 2)
    monkeypatch.setattr(timeline, "_PAGES_MAX", 1)
    await channel.start()
    await channel.until_heard(last)
    assert channel.texts == ["b", "c", "d"]
    assert [post["body"] for post in await bob.posts(chat, bot.id, 1)] == [apologies.MISSED]


async def test_a_position_that_the_homeserver_rejects_loses_nothing(channel, site, bot, bob, chat):
    await channel.start(chat)
    await channel.stop()
    with contextlib.closing(State(site.state / "matrix", bot.id)) as state:
        state.set("cursor", "from another homeserver")
    question = await bob.say(chat, "why?", to=bot.id)
    await channel.start()
    assert (await channel.until_heard(question)).line.text == "why?"


async def test_without_a_position_a_backdated_event_hides_no_question(
    proxy, channel, site, bot, bob, chat
):
    site.configure(trusted_mxids=[bob.id])
    await channel.start(chat)
    await channel.stop()
    with contextlib.closing(State(site.state / "matrix", bot.id)) as state:
        state.set("cursor", None)
    events = [
        {"event_id": f"${text}", "sender": bob.id, "type": "m.room.message", "origin_server_ts": at}
        | {"content": {"msgtype": "m.text", "body": f"{bot.id}: {text}"}}
        for text, at in (("first", 2**52), ("backdated", 1), ("last", 2**52))
    ]
    joined = {chat: {"timeline": {"events": events}}}
    proxy.fail("/sync", 200, {"next_batch": "x", "rooms": {"join": joined}})
    await channel.start()
    await channel.until_heard("$last")
    assert channel.texts == ["first", "last"]
    assert [post["body"] for post in await bob.posts(chat, bot.id, 1)] == [apologies.MISSED]


@pytest.mark.parametrize("running", [True, False])
async def test_nothing_from_before_the_latest_join_is_reported(channel, bot, bob, chat, running):
    await bob.say(chat, "before the first join", to=bot.id)
    await channel.start(chat)
    if not running:
        await channel.stop()
    await bob.client.room_kick(chat, bot.id)
    await bob.say(chat, "while it was out", to=bot.id)
    await bob.client.room_invite(chat, bot.id)
    if not running:
        await bot.join(chat)
    await bob.until_joined(chat, bot.id)
    question = await bob.say(chat, "after", to=bot.id)
    if not running:
        await bot.client.set_displayname("A new name is no new join")
        await channel.start()
    await channel.until_heard(question)
    assert channel.texts == ["after"]


async def test_a_failing_sync_backs_off_and_recovers(proxy, channel, bot, bob, chat, monkeypatch):
    asked = []
    monkeypatch.setattr(sync, "pauses", lambda *a: (asked.append(s) or 0 for s in pauses(*a)))
    proxy.fail("/sync", 502, times=9)
    await channel.start(chat)
    await channel.until_heard(await bob.say(chat, "why?", to=bot.id))
    assert len(asked) == 9
    assert all(0 < a <= b for a, b in itertools.pairwise(asked))
    assert asked[-1] == 30


async def test_an_unknown_token_ends_genie_with_the_remedy(site, bot, bob, chat):
    site.configure(matrix={"rooms": [chat]})
    up = site.up()
    await bob.until_joined(chat, bot.id)
    await bot.client.logout()
    await bob.say(chat, "this ends the long poll")
    assert await asyncio.to_thread(up.wait, 60) == 2
    assert "(M_UNKNOWN_TOKEN). Run `genie matrix login`" in site.log
    assert bot.token not in site.log
    assert not (site.state / "matrix/device.json").exists()


async def test_a_soft_logout_keeps_the_device(proxy, site):
    site.run_dir.mkdir(exist_ok=True)
    proxy.fail("/sync", 401, {"errcode": "M_UNKNOWN_TOKEN", "soft_logout": True})
    with pytest.raises(ExceptionGroup) as ended:
        async with service(load(str(site.config))):
            await asyncio.Future()
    assert ended.group_contains(ConfigError, match="genie matrix login")
    assert (site.state / "matrix/device.json").exists()


async def test_the_process_ends_if_its_sync_task_dies(proxy, site):
    proxy.fail("/sync", 200, {"next_batch": "s1", "device_lists": 7})
    await asyncio.to_thread(site.up)
    await until(lambda: "genie-matrix ended with status 1" in site.log)
    assert "genie-matrix: stopped by an unexpected error: AttributeError" in site.log


async def test_a_gap_too_large_to_hold_is_still_heard_in_order(channel, bot, bob, chat):
    await channel.start(chat)
    await channel.stop()
    said = [await bob.say(chat, f"{n} {'語' * 20_000}", to=bot.id) for n in range(45)]
    await channel.start()
    await channel.until_heard(said[-1])
    assert [key for key, _ in channel.heard] == said
