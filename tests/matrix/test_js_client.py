"""The channel as matrix-js-sdk sees it."""

import base64

import pytest

from genie_agent.wire.matrix import Download, Downloaded

pytestmark = pytest.mark.needs_conda


async def test_a_client_that_accepts_only_signed_devices_is_heard_and_answered(channel, bot, erin):
    room = await erin.create_room(encrypted=True)
    await channel.start(room)
    question = await erin.attach(room, "a.nix", b"{ }", caption="why?", to=bot.id)
    assert (await channel.until_heard(question)).line.text == "why?"
    file = await channel.call(Download(room=room, event=question, size_max=9), Downloaded)
    assert base64.b64decode(file.base64) == b"{ }"
    await channel.deliver(room, question)
    (post,) = await erin.posts(room, bot.id, 1)
    assert (post["body"], post["shield"]) == ("An answer.", None)
