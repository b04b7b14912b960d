import pytest

from genie_agent.wire.envelope import Refused
from support.daemons import until
from support.synapse import SERVER_NAME


async def test_it_joins_by_alias_also_once_the_room_comes_to_exist(channel, bot, bob):
    alias = f"#{bob.name}:{SERVER_NAME}"
    await channel.start(alias, joined=0)
    room = await bob.create_room(alias=bob.name)
    await bob.until_joined(room, bot.id)
    message = await channel.until_heard(await bob.say(room, "why?", to=bot.id))
    assert (message.room.id, message.room.entry) == (room, alias)


@pytest.mark.parametrize("version", ["10", "12"])
async def test_it_accepts_an_invite_to_a_listed_private_room(channel, bot, bob, version):
    room = await bob.create_room(public=False, room_version=version)
    await channel.start(room, joined=0)
    await bob.client.room_invite(room, bot.id)
    await channel.until_health(rooms=1)
    assert bot.id in await bob.members(room)


async def test_an_upgraded_room_keeps_its_entry_and_gets_the_answers_still_due(channel, bot, bob):
    old = await bob.create_room(room_version="10")
    await channel.start(old)
    asked = await bob.say(old, "why?", to=bot.id)
    path = f"/_matrix/client/v3/rooms/{old}/upgrade"
    headers = {"Authorization": f"Bearer {bob.token}"}
    reply = await bob.client.send("POST", path, '{"new_version": "11"}', headers)
    new = (await reply.json())["replacement_room"]
    await bob.until_joined(new, bot.id)
    await channel.start(joined=2)
    message = await channel.until_heard(await bob.say(new, "why?", to=bot.id))
    assert (message.room.id, message.room.entry) == (new, old)
    await channel.deliver(old, asked, "Late, but not lost.")
    (post,) = await bob.posts(new, bot.id, 1)
    assert post["body"].startswith("Late, but not lost.\n\nhttps://matrix.to/")


async def test_only_a_trusted_senders_direct_chat_is_accepted(channel, site, bot, bob, person):
    stranger = await person("stranger")
    site.configure(trusted_mxids=[bob.id])
    await channel.start()
    await stranger.create_room(public=False, is_direct=True, invite=[bot.id])
    await bob.create_room(public=False, invite=[bot.id])
    direct = await bob.create_room(public=False, is_direct=True, invite=[bot.id])
    await bob.until_joined(direct, bot.id)
    message = await channel.until_heard(await bob.say(direct, "why?"))
    assert (message.addressed, message.room.entry) == (True, None)
    assert (await bot.client.joined_rooms()).rooms == [direct]


async def test_a_room_taken_off_the_list_is_neither_heard_nor_read(channel, bot, bob):
    dropped, kept = await bob.create_room(), await bob.create_room()
    await channel.start(dropped, kept)
    await channel.start(kept)
    await bob.say(dropped, "dropped", to=bot.id)
    await bob.say(kept, "kept", to=bot.id)
    assert await until(lambda: channel.texts) == ["kept"]
    with pytest.raises(Refused, match="does not serve"):
        await channel.read(dropped, "recent")
