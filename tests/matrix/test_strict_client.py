"""The whole of Genie, as the user of a client that accepts only signed devices meets it."""

import asyncio
import contextlib
import shutil
import subprocess

import pytest

from genie_agent.config.load import load
from genie_agent.matrix.login import read_login
from support.forge import Forge
from support.matrix_user import PASSWORD
from support.registry import serve_registry
from support.synapse import Synapse

pytestmark = pytest.mark.needs_conda

BROKEN = b"{ pkgs, ... }:\n{\n  environment.systemPackages = with pgks; [ hello ];\n}\n"
TOKEN_LIFETIME_S = 3


@pytest.fixture
def synapse():
    """People's tokens outlast the test. The bot's does not, since it can refresh it."""
    lifetimes = {
        "nonrefreshable_access_token_lifetime": "1h",
        "refreshable_access_token_lifetime": f"{TOKEN_LIFETIME_S}s",
    }
    with contextlib.closing(Synapse(**lifetimes)) as synapse:
        yield synapse


@pytest.fixture(autouse=True)
def _registry(site):
    with contextlib.closing(Forge(site.folder / "forge")) as forge:
        site.configure(net={"allow": [forge.address]})
        serve_registry(site, forge)
        yield


async def test_a_broken_configuration_gets_its_fix_also_after_an_expiry_and_a_restore(
    site, bot, erin
):
    questions = []

    async def answers():
        posts = await erin.posts(room, bot.id, 0)
        assert {(post["failure"], post["shield"]) for post in posts} <= {(None, None)}
        return [post for post in posts if "verified" in post["body"]]

    async def ask():
        await erin.attach(room, "configuration.nix", BROKEN)
        questions.append(await erin.say(room, "genie: why does this fail?"))
        async with asyncio.timeout(90):
            while len(found := await answers()) < len(questions):
                await asyncio.sleep(0.2)
        body = found[-1]["body"]
        assert "Fix verified" in body
        assert len(body.splitlines()) <= 20
        assert "+  environment.systemPackages = with pkgs; [ hello ];" in body

    async def run(*arguments, typed=""):
        done = await asyncio.to_thread(site.run, *arguments, input=typed)
        assert done.returncode == 0, done.stderr

    await bot.client.set_displayname("Genie")
    room = await erin.create_room(encrypted=True)
    site.configure(matrix={"rooms": [room], "admission": "public"})
    await run("matrix", "login", typed=PASSWORD)
    up = await asyncio.to_thread(site.up)
    await erin.until_joined(room, bot.id)
    await ask()
    await run("backup", backup := site.folder / "backup.tar.gz")

    token = read_login(load(site.config))
    await asyncio.sleep(TOKEN_LIFETIME_S)
    await erin.new_room_key(room)
    await ask()
    assert read_login(load(site.config)) != token

    up.terminate()
    await asyncio.to_thread(up.wait)
    shutil.rmtree(site.state)
    site.state.mkdir(mode=0o700)
    subprocess.run(["tar", "-xpf", backup, "-C", site.state], check=True)
    await asyncio.to_thread(site.up)
    await ask()
    answered = [post["m.relates_to"]["m.in_reply_to"]["event_id"] for post in await answers()]
    assert answered == questions
    assert not any("decrypt" in post["body"] for post in await erin.posts(room, bot.id, 0))
