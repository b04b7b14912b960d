import shutil

import pytest

from support.claude import MessagesApi
from support.dispatcher import Dispatcher


@pytest.fixture
def api():
    api = MessagesApi()
    yield api
    api.close()


@pytest.fixture
async def dispatcher(site, api):
    dispatcher = Dispatcher(site, api)
    yield dispatcher
    await dispatcher.stop()


@pytest.fixture
def impostor(site, dispatcher):
    """Puts a shell script in Claude Code's place, for faults that the real one has only by luck."""

    def install(script):
        program = site.folder / "impostor"
        # The jail shows the programs that a script names in full.
        tools = "cat git grep head ln mkfifo paste seq sleep tr wc"
        named = " ".join(map(shutil.which, tools.split()))
        program.write_text(f"#!/bin/sh\n# {named}\n{script}\n")
        program.chmod(0o700)
        dispatcher.configure(claude=program)

    return install
