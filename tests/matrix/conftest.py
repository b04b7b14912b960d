import contextlib

import pytest

from support.channel import Channel
from support.js_user import JsUser
from support.matrix_user import User
from support.synapse import Proxy, Synapse


@pytest.fixture(scope="session")
def synapse():
    with contextlib.closing(Synapse()) as synapse:
        yield synapse


@pytest.fixture
async def person(synapse):
    """Registers a user. One with `keys` can take part in encrypted rooms."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda name, keys=False: stack.enter_async_context(User(synapse, name, keys=keys))


@pytest.fixture
async def alice(person):
    return await person("alice", keys=True)


@pytest.fixture
async def erin(synapse):
    """Her client is matrix-js-sdk, and accepts only signed devices. Mark the test `needs_conda`."""
    async with JsUser(synapse, "erin") as erin:
        yield erin


@pytest.fixture
async def bob(person):
    return await person("bob")


@pytest.fixture
async def bot(person, site, synapse):
    """The bot's account, with a token made elsewhere."""
    bot = await person("genie")
    token_file = site.secret("matrix-token", bot.token)
    site.configure(matrix={"homeserver": synapse.url, "user_id": bot.id, "token_file": token_file})
    site.configure(matrix={"pause_s": 0, "progress_after_s": 600})
    return bot


@pytest.fixture
async def proxy(synapse, site, bot):
    async with Proxy(synapse) as proxy:
        site.configure(matrix={"homeserver": proxy.url})
        yield proxy


@pytest.fixture
async def channel(site, bot):
    channel = Channel(site)
    yield channel
    await channel.stop()


@pytest.fixture
async def chat(bob):
    """A room that Bob can post in."""
    room = await bob.create_room()
    await bob.sync()
    return room
