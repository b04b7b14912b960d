"""Someone on IRC asks through heisenbridge, whose settings are all at their defaults."""

import asyncio

import pytest

from support.irc import Bridge, IrcUser
from support.model import replies


@pytest.fixture
def bridge(tmp_path):
    with Bridge() as bridge:
        bridge.start(tmp_path)
        yield bridge


@pytest.fixture
def synapse(bridge):
    return bridge.synapse


async def test_someone_on_irc_asks_follows_up_and_accepts(bridge, site, model, bot, bob, chat):
    site.configure(
        trusted_mxids=["@irc_test_ada:localhost"],
        matrix={"rooms": [chat], "admission": "public", "puppets": ["@irc_*:localhost"]},
    )
    model.script("tier1", replies("Write `hello`."), replies("In nixpkgs."))
    async with IrcUser(bridge.irc_port, "ada") as ada:
        await asyncio.gather(asyncio.to_thread(site.up), bridge.plumb(bob, chat))
        await bob.until_joined(chat, bot.id)
        await bob.say(chat, "hello, IRC")
        await ada.until_line("hello, IRC")
        ada.say(f"{bot.name}: what is FIRST?")
        await ada.until_line("!help")
        ada.say(f"{bot.name}: and where?")
        await ada.until_line("!help")
        ada.say("!done")
        await ada.until_line("Closed as solved")
    assert ada.heard[1] == f"<{bot.name}> ada: Write `hello`."
    assert ada.heard[2] == "Confidence 90% · !done · !wrong · !help"
    assert "FIRST" in model.seen("tier1")[-1].text
    assert "tier='public'" in site.log
    assert "tier='trusted'" not in site.log
