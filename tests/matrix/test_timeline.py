import base64

import pytest

from genie_agent.matrix import timeline
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import Download, Downloaded, ReadRoom, RoomLines


@pytest.mark.parametrize("encrypted", [False, True])
async def test_a_thread_is_read_whole_as_last_edited(channel, alice, encrypted, monkeypatch):
    monkeypatch.setattr(timeline, "_PAGE", 2)
    room = await alice.create_room(encrypted=encrypted)
    await channel.start(room)
    root = await alice.say(room, "root")
    said = [await alice.say(room, text, thread=root) for text in "abcd"]
    await channel.deliver(room, root)
    edit = await alice.edit(room, said[0], "A")
    await alice.delete(room, said[1])
    await channel.until_heard(await alice.edit(room, root, "ROOT"))
    await alice.say(room, "elsewhere")
    assert await channel.read(room, "thread", root) == ["ROOT", "A", "c", "d"]
    read = await channel.call(
        ReadRoom(room=room, reader=alice.id, what="event", event=said[0], limit=1), RoomLines
    )
    assert [(line.text, line.edit) for line in read.lines] == [("A", edit)]
    assert await channel.read(room, "recent", limit=4) == ["A", "c", "d", "elsewhere"]


@pytest.mark.parametrize("encrypted", [False, True])
async def test_history_that_the_room_hides_from_the_asker_is_left_out(
    channel, alice, person, encrypted
):
    room, late = await alice.create_room(encrypted=encrypted), await person("late")
    await channel.start(room)
    root = await alice.say(room, "shared")

    async def say(*texts):
        return [await alice.say(room, text, thread=root) for text in texts][-1]

    rule = {"history_visibility": "joined"}
    await alice.client.room_put_state(room, "m.room.history_visibility", rule)
    hidden = await say("before", "still before")
    await late.join(room)
    await say("with them")
    await late.client.room_leave(room)
    await say("while away")
    await late.join(room)
    await channel.until_heard(await say("back", "last"))
    for what in ("recent", "thread"):
        read = await channel.read(room, what, root, reader=late.id)
        assert read == ["shared", "with them", "back", "last"]
    assert await channel.read(room, "event", hidden, reader=late.id) == []
    assert len(await channel.read(room, "thread", root, reader=alice.id)) == 7


async def test_an_event_of_another_room_is_not_read(channel, bob):
    here, there = await bob.create_room(), await bob.create_room()
    await channel.start(here, there)
    event = await bob.attach(there, "a.txt", b"private")
    for what in ("event", "thread"):
        with pytest.raises(Refused, match="no such event"):
            await channel.read(here, what, event)
    with pytest.raises(Refused, match="no such event"):
        await channel.call(Download(room=here, event=event, size_max=100), Downloaded)


@pytest.mark.parametrize("encrypted", [False, True])
async def test_a_file_is_downloaded_up_to_the_limit(channel, bot, alice, encrypted):
    room, data = await alice.create_room(encrypted=encrypted), bytes(range(256)) * 800
    await channel.start(room)
    event = await alice.attach(room, "a.log", data, encrypted=encrypted, to=bot.id)
    await channel.until_heard(event)
    file = await channel.call(Download(room=room, event=event, size_max=len(data)), Downloaded)
    assert base64.b64decode(file.base64) == data
    with pytest.raises(Refused) as refusal:
        await channel.call(Download(room=room, event=event, size_max=len(data) - 1), Downloaded)
    assert refusal.value.code == "too_large"


async def test_only_the_homeservers_media_is_fetched(proxy, channel, bob):
    room = await bob.create_room()
    await channel.start(room)
    for url in (f"{proxy.url}/secret", "mxc://../secret", "mxc://localhost/a/../../secret", 7):
        event = await bob.say(room, "a.txt", msgtype="m.file", url=url)
        with pytest.raises(Refused, match="no file"):
            await channel.call(Download(room=room, event=event, size_max=100), Downloaded)
    assert proxy.seen("secret") == []
