import asyncio
import base64
import contextlib
import time

import pytest

from genie_agent.matrix.state import State
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import (
    Deliver,
    Delivered,
    Download,
    Downloaded,
    MarkSeen,
    ShowProgress,
    TellOwner,
)
from genie_agent.wire.post import FixEvidence, Post
from support.matrix_user import PASSWORD

LIMITED = {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 20}


@pytest.fixture
async def asked(proxy, channel, bob):
    room = await bob.create_room()
    await channel.start(room)
    return room, await bob.say(room, "why?")


async def test_a_key_posts_once_in_the_thread_also_after_a_restart(channel, bot, bob, asked):
    room, question = asked
    first = await channel.deliver(room, question)
    await channel.start()
    assert await channel.deliver(room, question) == first
    (post,) = await bob.posts(room, bot.id, 1)
    assert [post["id"]] == first
    assert {"rel_type": "m.thread", "event_id": question}.items() < post["m.relates_to"].items()


async def test_an_unconfirmed_post_is_not_repeated_from_a_new_device(
    proxy, channel, site, bot, bob, asked
):
    sending = proxy.hold("/send/", forwarded=True)
    delivery = asyncio.create_task(channel.deliver(*asked))
    await sending.wait()
    delivery.cancel()
    await channel.stop()
    bot.client.user, bot.client.device_id = bot.id, "ANOTHER"
    site.secret("matrix-token", (await bot.client.login(PASSWORD)).access_token)
    await channel.start()
    events = await channel.deliver(*asked)
    assert [post["id"] for post in await bob.posts(asked[0], bot.id, 1)] == events


async def test_a_message_that_cannot_have_a_thread_gets_a_reply(channel, bot, bob, asked):
    room, earlier = asked
    relation = {"m.relates_to": {"rel_type": "m.reference", "event_id": earlier}}
    question = await bob.say(room, "why?", **relation)
    assert await channel.deliver(room, question) == await channel.deliver(room, question)
    (post,) = await bob.posts(room, bot.id, 1)
    assert post["m.relates_to"] == {"m.in_reply_to": {"event_id": question}}


async def test_a_rate_limit_is_waited_out_with_one_transaction(proxy, channel, bot, bob, asked):
    proxy.fail("/send/", 429, LIMITED, times=2)
    await channel.deliver(*asked)
    assert (len(proxy.seen("/send/")), len(set(proxy.seen("/send/")))) == (3, 1)
    assert len(await bob.posts(asked[0], bot.id, 1)) == 1


async def test_nothing_is_sent_again_during_a_long_rate_limit(proxy, channel, asked):
    proxy.fail("/send/", 429, LIMITED | {"retry_after_ms": 600_000})
    for _ in range(2):
        with pytest.raises(Refused) as refusal:
            await channel.deliver(*asked)
        assert refusal.value.code == "retry"
    assert len(proxy.seen("/send/")) == 1


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (502, None, "retry"),
        (404, None, "retry"),
        (403, {"errcode": "M_FORBIDDEN"}, "rejected"),
        (403, {"errcode": "M_USER_SUSPENDED"}, "retry"),
    ],
)
async def test_a_failure_says_whether_it_may_pass(proxy, channel, asked, status, body, code):
    proxy.fail("/send/", status, body)
    with pytest.raises(Refused) as refusal:
        await channel.deliver(*asked)
    assert refusal.value.code == code


async def test_a_question_is_marked_once(channel, bot, bob, asked):
    room, question = asked
    for _ in range(2):
        await channel.call(MarkSeen(room=room, event=question))
    (reaction,) = await bob.events_from(room, bot.id, ["m.reaction"])
    assert reaction["content"]["m.relates_to"]["key"] == "👀"


@pytest.mark.parametrize("keys", [True, False])
async def test_the_owner_is_told_in_one_direct_chat_that_they_can_read(
    channel, site, bot, person, keys
):
    owner = await person("owner", keys)
    site.configure(owner_mxid=owner.id)
    await channel.start()
    call = TellOwner(text="Someone asks for you.", room="!room", event="$event")
    await asyncio.gather(*(channel.call(call, Delivered, key) for key in "ab"))
    await channel.start(joined=1)
    await channel.call(call, Delivered, "a")
    (room,) = (await owner.sync()).rooms.invite
    await owner.join(room)
    first, _second = await owner.posts(room, bot.id, 2)
    link = "https://matrix.to/#/%21room/%24event?via=localhost"
    assert first["body"] == f"Someone asks for you.\n\n{link}"
    assert (first["msgtype"], first["m.mentions"]) == ("m.text", {"user_ids": [owner.id]})
    assert not keys or owner.client.rooms[room].encrypted


def test_posts_of_a_month_ago_are_forgotten_without_a_restart(tmp_path, monkeypatch):
    with contextlib.closing(State(tmp_path, "@genie:example.org")) as state:
        for day in (0, 2, 31):
            monkeypatch.setattr(time, "time", lambda day=day: day * 86400.0)
            state.add_sent(f"day {day}", "$event")
        assert [bool(state.sent(f"day {day}")) for day in (0, 2, 31)] == [False, True, True]


async def test_progress_is_one_message_with_edits(channel, bot, bob, asked):
    room, question = asked
    place = {"room": room, "thread_root": question, "in_reply_to": question, "style": "thread"}
    await channel.call(ShowProgress(text="Never shown", step=4, **place), key="another")
    for step in (0, 1, 1):
        await channel.call(ShowProgress(text=f"Step {step}", step=step, **place), key="turn")
    first, edit = await bob.posts(room, bot.id, 2)
    assert edit["m.relates_to"] == {"rel_type": "m.replace", "event_id": first["id"]}
    assert (first["body"], edit["m.new_content"]["body"]) == ("Step 0", "Step 1")


async def test_in_a_direct_chat_only_the_asker_opens_threads(channel, bot, bob, asked):
    room, question = asked
    for event in (question, await bob.say(room, "and?", thread=question)):
        place = {"room": room, "thread_root": question, "in_reply_to": event, "style": "direct"}
        await channel.call(Deliver(post=Post(kind="answer", body="So."), **place), Delivered, event)
    posts = await bob.posts(room, bot.id, 2)
    assert [post["m.relates_to"].get("rel_type") for post in posts] == [None, "m.thread"]


@pytest.mark.parametrize("encrypted", [False, True])
async def test_a_diff_is_attached_once_unless_the_homeserver_takes_no_files(
    proxy, channel, bot, alice, encrypted
):
    room = await alice.create_room(encrypted=encrypted)
    await channel.start(room)
    question = await alice.say(room, "why?")
    patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n"
    fix = FixEvidence(flake="a", attribute="", diff=patch, verified=True, withheld_because=None)
    post = Post(kind="answer", body="So.", summary=f"```diff\n{patch}```", evidence=[fix])
    request = Deliver(room=room, thread_root=question, in_reply_to=question, post=post)
    proxy.fail("/upload", 413)
    for key in ("refused", "taken", "taken"):
        await channel.call(request, Delivered, key)
    without, text, file = await alice.posts(room, bot.id, 3)
    assert ("fix.patch" in without["body"], "fix.patch" in text["body"]) == (False, True)
    assert (file["body"], "url" in file) == ("fix.patch", not encrypted)
    download = Download(room=room, event=file["id"], size_max=99)
    assert base64.b64decode((await channel.call(download, Downloaded)).base64) == patch.encode()
