import contextlib
import itertools

import pytest

from support.github import GitHub, WebServer
from support.model import calls
from support.site import FRIEND


@pytest.fixture
def web(site):
    with contextlib.closing(WebServer()) as server:
        site.configure(net={"allow": [server.address]})
        yield server


@pytest.fixture
def elsewhere():
    """A second server, which `net.allow` does not list."""
    with contextlib.closing(WebServer()) as server:
        yield server


@pytest.fixture
def github(site, tmp_path):
    with contextlib.closing(GitHub(tmp_path)) as server:
        site.configure(**server.settings(site))
        yield server


@pytest.fixture
def use(genie, model):
    """Has tier 1 call a tool, and returns what it then reads."""
    threads = (f"use{number}" for number in itertools.count())

    async def use(tool, *, thread=None, sender=FRIEND, said="Why?", **arguments):
        model.script("tier1", calls(tool, **arguments))
        thread = thread or next(threads)
        await genie.posts(thread, await genie.submit(said, thread=thread, sender=sender))
        return model.seen("tier1")[-1].last

    return use
