import contextlib

import pytest

from support.github import GitHub
from support.model import calls, verdict
from support.site import FRIEND, OWNER, STRANGER

GIST = calls("propose", kind="gist", title="Notes", text="Use mkForce.")


@pytest.fixture(autouse=True)
def github(site, tmp_path):
    with contextlib.closing(GitHub(tmp_path)) as server:
        site.configure(**server.settings(site))
        yield server


@pytest.fixture
def propose_patch(genie, model, site):
    async def propose_patch(value, proposal=None):
        text = f"{{\n  outputs = {{ self }}: {{\n    a = {value};\n  }};\n}}\n"
        proposal = proposal or calls("propose", kind="gist", title="Fix")
        model.script("tier1", calls("write", path="flake.nix", text=text), proposal)
        await genie.submit(sender=FRIEND, flake=f"{site.flake('a = 1 + one;')}#a")
        await genie.posts()

    return propose_patch


async def approve(genie, sender=FRIEND):
    return (await genie.ask("!approve", sender=sender)).body


async def test_a_failed_patch_draws_one_objection_and_then_a_receipt(genie, propose_patch):
    await propose_patch("1 + two")
    answer = (await genie.events("Posted"))[-1]["position"]
    assert f"this patch failed evaluation (event {answer} " in await approve(genie)
    assert not await genie.events("ActionApproved")
    await genie.start()
    assert "Here is the gist" in await approve(genie)
    (objection,), (receipt,) = await genie.events("Objected"), await genie.events("Overruled")
    assert receipt["facts"] == {"objection": objection["position"], "sender": FRIEND}


@pytest.mark.parametrize(("value", "proposal"), [("1 + 1", None), ("1 + two", GIST)])
async def test_without_evidence_against_the_action_there_is_none(
    genie, propose_patch, value, proposal
):
    await propose_patch(value, proposal)
    assert "Here is the gist" in await approve(genie)
    assert not await genie.events("Overruled")


async def test_a_rejected_asker_cannot_overrule_the_objection(genie, model):
    model.script("verdict_in", verdict("reject", reason="the guard's own words"))
    await genie.ask(thread="earlier", sender=STRANGER)
    (rejection,) = await genie.events("MessageRejected", "earlier")
    model.script("tier1", GIST)
    await genie.posts(after=await genie.submit(sender=STRANGER))
    objection = await approve(genie)
    assert f"event {rejection['position']} in `genie log earlier`" in objection
    assert "own words" not in objection
    assert "a trusted person" in await approve(genie, STRANGER)
    assert "Here is the gist" in await approve(genie, OWNER)
    assert [each["facts"]["sender"] for each in await genie.events("Overruled")] == [OWNER]
