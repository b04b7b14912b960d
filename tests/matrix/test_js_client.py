"""The channel as matrix-js-sdk sees it."""

import base64

import pytest

from genie_agent.wire.matrix import Download, Downloaded
from support.js_user import JsUser

pytestmark = pytest.mark.needs_conda


async def test_a_file_and_its_answer_pass_through_an_encrypted_room(channel, synapse, bot):
    async with JsUser(synapse, "erin", strict=False) as erin:
        room = await erin.create_room(encrypted=True)
        await channel.start(room)
        question = await erin.attach(room, "a.nix", b"{ }", caption="why?", to=bot.id)
        assert (await channel.until_heard(question)).line.text == "why?"
        file = await channel.call(Download(room=room, event=question, size_max=9), Downloaded)
        assert base64.b64decode(file.base64) == b"{ }"
        await channel.deliver(room, question)
        (post,) = await erin.posts(room, bot.id, 1)
        assert (post["body"], post["m.relates_to"]["event_id"]) == ("An answer.", question)
