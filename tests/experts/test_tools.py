"""The expert reaches the outside through root, under the rules that hold for tier 1."""

import contextlib

import pytest

from support.forge import Forge
from support.github import Reply, WebServer
from support.model import replies, verdict
from support.site import FRIEND, STRANGER


@pytest.fixture
def web():
    with contextlib.closing(WebServer()) as server:
        yield server


async def escalate(genie, model, end, **options):
    model.script("tier1", replies(escalate_forced=True))
    await genie.submit(**options)
    await end.package()


async def test_a_page_is_screened_and_then_confines_a_trusted_thread(genie, model, trusted, web):
    await genie.start(net={"allow": [web.address]})
    await escalate(genie, model, trusted, sender=FRIEND)
    web.pages["/"] = Reply(200, '<a href="/next">Next</a>', {"Content-Type": "text/html"})
    web.pages["/next"] = web.pages["/leak"] = Reply(200, "Reached")
    assert "Next" in await trusted.use("web_fetch", url=web.url)
    assert "letter for letter" in await trusted.use("web_fetch", url=f"{web.url}/leak")
    assert "letter for letter" in await trusted.use("gh_read", ref="private/text#1")
    assert "letter for letter" in await trusted.use("clone", url=f"git+{web.url}/private/text")
    assert "Reached" in await trusted.use("web_fetch", url=f"{web.url}/next")
    model.script("verdict_in", verdict("reject", reason="orders"))
    assert "refused" in await trusted.use("web_fetch", url=f"{web.url}/next")
    assert len(web.requests) == 3


async def test_an_address_that_is_not_allowed_is_not_reached(genie, model, public, web):
    await escalate(genie, model, public, sender=STRANGER)
    assert (await public.use("web_fetch", url=web.url)).startswith("Error")
    assert web.requests == []


async def test_a_clone_and_its_inputs_are_read_and_stay_the_experts_own(genie, site, model, public):
    with contextlib.closing(Forge(site.folder / "forge")) as forge:
        forge.push("o/lib", {"value.nix": '"from the input"'})
        source = f'inputs.lib = {{ url = "git+{forge.url}/o/lib"; flake = false; }};'
        outputs = 'outputs = { lib, ... }: { a = import "${lib}/value.nix"; };'
        forge.push("o/r", {"flake.nix": f"{{ {source} {outputs} }}"})
        await genie.start(net={"allow": [forge.address]})
        await escalate(genie, model, public, sender=STRANGER, flake=site.flake('a = "asked";'))
        tree = (await public.use("clone", url=f"git+{forge.url}/o/r")).split("`")[1]
        assert "from the input" in await public.use("eval", tree=tree, attribute="a")
    assert "from the input" in await public.use("read", tree=tree, path="lib/value.nix")
    assert "asked" in await public.use("read", path="flake.nix")
    assert len(await genie.events("WorktreeAdded")) == 1
    model.script("verdict_in", verdict("reject", reason="orders"))
    assert "guard refused" in await public.use("read", tree=tree, path="flake.nix")
