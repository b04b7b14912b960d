import asyncio
import json
import re

import pytest

from support.daemons import until
from support.model import replies, says

NOTE_GIVEN = re.compile(r"[Nn]ote (`[^`]+`)")
NOTE = {
    "title": "Overlay recursion in the zebrafish package",
    "symptom": "`error: infinite recursion encountered` when an overlay changes zebrafish.",
    "cause": "The overlay reads `final.zebrafish`.",
    "fix": "Use `prev.zebrafish`. DISTILLED",
    "keywords": "loops forever",
}


@pytest.fixture(autouse=True)
def _distils(model):
    model.defaults["note"] = says(json.dumps(NOTE))


@pytest.fixture(autouse=True)
def _cites_the_best_note(model):
    def cite(request):
        return replies(
            " ".join(["Add the missing attribute.", *NOTE_GIVEN.findall(request.text)[:1]])
        )

    model.defaults["tier1"] = cite


@pytest.fixture
def distilled(genie):
    """Waits until no note is owed, and gives the candidates' ids."""

    async def distilled():
        learned = genie.parts.ledger.views.learned
        await until(lambda: not learned.in_state("owed"))
        return [note.id for note in learned.in_state("candidate")]

    return distilled


@pytest.fixture
def command(site):
    """What the `genie` command prints, on both streams."""

    async def command(*arguments, status=0):
        done = await asyncio.to_thread(site.run, *arguments)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return command


@pytest.fixture
def after(genie):
    async def after(hours):
        then = genie.parts.ledger.clock() + hours * 3600
        genie.parts.ledger.clock = lambda: then
        aged = genie.parts.ledger.steady.now() + hours * 3600
        genie.parts.ledger.steady.now = lambda: aged
        await genie.parts.janitor.make_round()

    return after
