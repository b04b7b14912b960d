import gc
import os

import pytest
from hypothesis import settings

from genie_agent.wire.server import is_own_user, listen
from support.daemons import Daemons
from support.model import ScriptedModel
from support.room import RoomEnd, matrix_settings
from support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
# New inputs on each run: scripts/test -m hypothesis --hypothesis-profile long --timeout 0
settings.register_profile(
    "long", max_examples=2000, derandomize=False, deadline=None, database=None, print_blob=True
)
settings.load_profile("seeded")

# Tests choose their Nix by PATH, also where scripts/run has put one in the venv.
os.environ["GENIE_OWN_NIX"] = os.devnull
# llama.cpp's threads spin for each other, which crawls while other tests take the cores.
os.environ["OMP_THREAD_LIMIT"] = "1"


def pytest_collection_modifyitems(config, items):
    """Other people's Nix code is not in the repository."""
    folders = {"needs_nixpkgs_lib": "GENIE_NIXPKGS_LIB", "needs_real_nix": "GENIE_REAL_NIX"}
    lacking = [marker for marker, variable in folders.items() if variable not in os.environ]
    left_out = [item for item in items if any(map(item.get_closest_marker, lacking))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all the modules and tests.


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.close()


@pytest.fixture
def site(model):
    site = Site(model.url)
    yield site
    site.close()


@pytest.fixture
async def genie(site):
    daemons = Daemons(site)
    yield daemons
    await daemons.stop()


@pytest.fixture
async def room(genie, site):
    site.configure(matrix=matrix_settings(site))
    await genie.start()
    room = RoomEnd(genie)
    async with listen(site.run_dir / "matrix.sock", room.table, is_own_user):
        yield room
    await room.client.close()
