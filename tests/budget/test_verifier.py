import asyncio

import pytest

from support.daemons import reached
from support.model import Http, calls, replies, says, verdict
from support.site import STRANGER

CITED = [{"source": "cited.nix", "quote": "CITED"}]
OBJECTION = verdict("unsupported", reason="THE OBJECTION")


@pytest.fixture
def ask(genie, site):
    files = {"cited.nix": "CITED", "hosts/named.nix": "NAMED", "notes.nix": "AUTHORS-NOTES"}
    flake = f"{site.flake('a = 1;', files)}#a"
    return lambda: genie.ask("What about named.nix?", sender=STRANGER, flake=flake)


async def test_it_runs_beside_guard_out_on_sources_that_root_picks(ask, model):
    model.script("tier1", calls("read", path="notes.nix"), replies("THE DRAFT", evidence=CITED))
    held = [model.hold("verdict_out"), model.hold("verification")]
    asking = asyncio.create_task(ask())
    await asyncio.gather(*map(reached, held))
    for each in held:
        each.release.set()
    assert (await asking).confidence == 0.9
    (request,) = model.seen("verification")
    places = [request.last.index(words) for words in ("What about", "THE DRAFT", "NAMED", "CITED")]
    assert places == sorted(places)
    assert "AUTHORS-NOTES" not in request.text
    assert "tools" not in request.body


async def test_a_failed_draft_is_reworked_without_its_reasoning(ask, model):
    first = [calls("read", path="notes.nix"), replies("Wrong.", evidence=CITED)]
    model.script("tier1", *first, replies("Right.", evidence=CITED))
    model.script("verification", OBJECTION)
    post = await ask()
    assert (post.body, post.gaps) == ("Right.", [])
    assert "THE OBJECTION" in model.seen("tier1")[-1].last
    assert "AUTHORS-NOTES" not in model.seen("tier1")[-1].text


@pytest.mark.parametrize("rework", [replies("Wrong.", evidence=CITED), Http(400)])
async def test_after_one_rework_it_is_posted_as_unverified_and_escalated(
    ask, genie, site, model, rework
):
    await genie.start(
        experts={
            "public": {"token_file": site.secret("t", "x"), "reply_timeout_s": 0.05},
            "below_confidence": 0,
        }
    )
    model.script("tier1", replies("Wrong.", evidence=CITED), rework)
    model.defaults["verification"] = OBJECTION
    await genie.submit(sender=STRANGER, flake=f"{site.folder}/project#a")
    post = (await genie.posts())[0]
    assert (post.body, post.confidence) == ("Wrong.", 0.5)
    assert "Unverified" in post.summary
    assert "THE OBJECTION" not in post.text
    assert len(model.seen("tier1")) == 2
    assert (await genie.events("Escalated"))[0]["facts"]["reason"] == "unverified"


@pytest.mark.parametrize(
    "reply", ["Looks fine!", '{"verdict":"unsupported","verdict":"supported"}']
)
async def test_no_verdict_verifies_nothing(ask, model, reply):
    model.script("tier1", replies(evidence=CITED))
    model.script("verification", says(reply))
    assert "Unverified" in (await ask()).gaps[0]


async def test_a_tight_budget_has_only_the_check_in_code(ask, genie, model):
    await genie.start(budget={"public": "tight"})
    model.script("tier1", replies(evidence=[{"source": "cited.nix", "quote": "NAMED"}]))
    assert (await ask()).confidence == 0.5
    assert not model.seen("verification")


async def test_a_rework_can_neither_dodge_the_check_nor_inherit_the_patch(ask, model):
    first = [calls("write", path="new.nix", text="PATCH"), replies("Wrong.", evidence=CITED)]
    model.script("tier1", *first, replies("Wrong."))
    model.defaults["verification"] = OBJECTION
    post = await ask()
    assert "Unverified" in post.gaps[0]
    assert "PATCH" not in post.text


async def test_a_rework_that_runs_out_of_time_leaves_the_first_draft(ask, genie, model):
    await genie.start(budget={"normal": {"seconds": 4}})
    model.script("tier1", replies("Wrong.", evidence=CITED))
    model.hold("tier1")
    model.script("verification", OBJECTION)
    post = await ask()
    assert (post.body, post.confidence) == ("Wrong.", 0.5)
