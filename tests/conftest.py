import pytest
from hypothesis import settings

from support.daemons import Daemons
from support.model import ScriptedModel
from support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
