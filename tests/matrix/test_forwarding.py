"""What becomes of events that root cannot take, and of those that need a second look."""

import asyncio
import sys

import pytest

from genie_agent.matrix import apologies, backlog, forwarding, root_link
from support.daemons import until


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(backlog, "_LONGEST_PAUSE_S", 0.02)
    monkeypatch.setattr(root_link, "DISK_PAUSE_S", 0.01)


def poisoned(report):
    return "internal" if "poison" in report.line.text else None


@pytest.mark.parametrize("code", ["internal", "disk", "busy"])
async def test_a_failing_root_loses_nothing_and_keeps_the_order(channel, bot, bob, chat, code):
    await channel.start(chat)
    channel.refusal = lambda _report: code
    question = await bob.say(chat, "why?", to=bot.id)
    follow_up = await bob.say(chat, "and how?", thread=question)
    await until(lambda: len(channel.refused) > 7)
    await channel.start()
    channel.refusal = lambda _report: None
    await channel.until_heard(follow_up)
    assert list(dict.fromkeys(channel.texts)) == ["why?", "and how?"]


async def test_while_root_is_down_each_asker_is_told_once_and_heard_afterwards(
    channel, site, bot, bob, chat, alice, monkeypatch
):
    site.configure(matrix={"admission": "public"})
    monkeypatch.setattr(root_link, "RESTART_S", 0.2)
    await alice.join(chat)
    await channel.start(chat)
    channel.acknowledging.clear()
    first = await bob.say(chat, "one", to=bot.id)
    await bob.say(chat, "two", thread=first)
    await bob.posts(chat, bot.id, 1)
    await channel.start()
    await bob.say(chat, "three", to=bot.id)
    hers = await alice.say(chat, "four", to=bot.id)
    await bob.posts(chat, bot.id, 2)
    monkeypatch.setattr(root_link, "RESTART_S", 60)
    channel.acknowledging.set()
    await channel.until_heard(hers)
    assert list(dict.fromkeys(channel.texts)) == ["one", "two", "three", "four"]
    told = [(x["body"], x["m.relates_to"]["event_id"]) for x in await bob.posts(chat, bot.id, 2)]
    assert told == [(apologies.OUTAGE, first), (apologies.OUTAGE, hers)]


async def test_a_poisonous_event_blocks_nothing_for_good_and_its_asker_is_told(
    channel, site, bot, bob, chat, person, monkeypatch
):
    site.configure(trusted_mxids=[bob.id])
    stranger = await person("stranger")
    await stranger.join(chat)
    await channel.start(chat)
    channel.refusal = poisoned
    await stranger.say(chat, "poison from someone who is not admitted", to=bot.id)
    await bob.say(chat, "poison among people", thread=await bob.say(chat, "chatter"))
    question = await bob.say(chat, "poison", to=bot.id)
    follow_up = await bob.say(chat, "follow-up", thread=question)
    await channel.until_heard(await bob.say(chat, "elsewhere", to=bot.id))
    assert channel.texts == ["elsewhere"]
    monkeypatch.setattr(forwarding, "PATIENCE_S", 0)
    await channel.until_heard(follow_up)
    channel.refused.clear()
    await until(lambda: channel.refused.count(question) > 1)
    (post,) = await bob.posts(chat, bot.id, 1)
    assert (post["body"], post["m.relates_to"]["event_id"]) == (apologies.DELAYED, question)


DYING = """
import os, sys
from genie_agent.matrix import __main__, wording
read = wording.read
wording.read = lambda it, *a, **k: os._exit(9) if "poison" in str(it) else read(it, *a, **k)
__main__.main()
"""


async def test_an_event_that_has_crashed_the_daemon_twice_is_set_aside(
    channel, site, bot, bob, chat
):
    await channel.start(chat)
    await channel.stop()
    await bob.say(chat, "poison", to=bot.id)
    question = await bob.say(chat, "why?", to=bot.id)
    for _ in range(2):
        daemon = await asyncio.create_subprocess_exec(sys.executable, "-c", DYING, env=site.env)
        assert await daemon.wait() == 9
    await channel.start()
    await channel.until_heard(question)
    assert channel.texts == ["why?"]
    assert [post["body"] for post in await bob.posts(chat, bot.id, 1)] == [apologies.UNREADABLE]


async def test_past_the_limit_the_oldest_is_given_up_and_the_room_is_told(
    channel, bot, bob, chat, monkeypatch
):
    monkeypatch.setattr(backlog, "WAITING_MAX", 1)
    await channel.start(chat)
    channel.refusal = poisoned
    await bob.say(chat, "poison 1", to=bot.id)
    last = await bob.say(chat, "poison 2", to=bot.id)
    assert [post["body"] for post in await bob.posts(chat, bot.id, 1)] == [apologies.MISSED]
    channel.refusal = lambda _report: None
    await channel.until_heard(last)
    assert channel.texts == ["poison 2"]


async def test_an_edit_that_adds_the_mention_asks_the_question(channel, bot, bob, chat, person):
    carol = await person("carol")
    await carol.join(chat)
    await channel.start(chat)
    question = await bob.say(chat, "why?")
    for editor, text in ((carol, "forged"), (bob, "why, then?")):
        new = {"msgtype": "m.text", "body": text, "m.mentions": {"user_ids": [bot.id]}}
        relation = {"rel_type": "m.replace", "event_id": question}
        await editor.send(chat, new | {"m.new_content": new, "m.relates_to": relation})
    message = await channel.until_heard(question)
    assert (message.addressed, channel.texts) == (True, ["why, then?"])


async def test_a_deletion_that_the_homeserver_did_not_apply_is_not_believed(
    proxy, channel, bot, bob, chat
):
    await channel.start(chat)
    question = await bob.say(chat, "why?", to=bot.id)
    await channel.until_heard(question)
    await channel.stop()
    events = [
        {"type": "m.room.redaction", "redacts": question, "content": {"redacts": "$their-own"}},
        {"type": "m.room.message", "content": {"msgtype": "m.text", "body": f"{bot.id}: last"}},
    ]
    rest = {"sender": bob.id, "origin_server_ts": 2**52}
    timeline = {"events": [e | rest | {"event_id": f"${n}"} for n, e in enumerate(events)]}
    proxy.fail("/sync", 200, {"next_batch": "x", "rooms": {"join": {chat: {"timeline": timeline}}}})
    await channel.start()
    await channel.until_heard("$1")
    assert "room_deletion" not in [report.kind for _, report in channel.heard]


async def test_the_pieces_around_a_question_are_reported_and_other_talk_is_not(
    channel, bot, bob, chat, person
):
    carol = await person("carol")
    await carol.join(chat)
    await channel.start(chat)
    await bob.say(chat, "for Carol", to=carol.id)
    await carol.attach(chat, "carols.nix", b"1")
    await bob.delete(chat, await bob.attach(chat, "wrong.nix", b"1"))
    file = await bob.attach(chat, "flake.nix", b"1")
    question = await channel.until_heard(await bob.say(chat, f"{bot.name}: why?"))
    assert [line.event for line in question.before] == [file]
    await channel.start()
    await carol.say(chat, "chatter")
    await bob.say(chat, "for Carol", to=carol.id)
    await channel.until_heard(await bob.say(chat, "on a Mac"))
    assert list(dict.fromkeys(channel.texts)) == ["why?", "on a Mac"]
