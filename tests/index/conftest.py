import asyncio
import contextlib
import shutil

import pytest

from genie_agent.root.knowledge.index.store import Index
from support.forge import Forge
from support.nix_channel import as_served, update, write_channel
from support.registry import serve_registry
from support.site import Site


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """An index of the small channel and the small Home Manager."""
    with contextlib.closing(Site("http://127.0.0.1:9")) as site:
        with contextlib.closing(Forge(site.folder / "forge")) as forge:
            site.configure(net={"allow": [forge.address]})
            serve_registry(site, forge)
            channel = write_channel(site.folder / "channel")
            (channel / "nixexprs.tar.xz").write_bytes(as_served(channel)["nixexprs.tar.xz"])
            asyncio.run(update(site, channel))
        return shutil.copy(Index(site.state).file, tmp_path_factory.mktemp("index"))


@pytest.fixture
def index(site, built):
    site.state.mkdir(exist_ok=True)
    shutil.copy(built, site.state)
    with contextlib.closing(Index(site.state)) as index:
        yield index


@pytest.fixture
def forge(site):
    with contextlib.closing(Forge(site.folder / "forge")) as forge:
        site.configure(net={"allow": [forge.address]})
        yield forge
