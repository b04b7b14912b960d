import asyncio
import json
import re

import pytest

from genie_agent.root.archive.success import error_kind


@pytest.mark.parametrize(
    ("stderr", "kind"),
    [
        (
            "error:\n … in x\n\n  error: attribute 'b' missing\n  at a.nix",
            "attribute … missing",
        ),
        ("error: The option `a.b' doesn't exist in `c.nix'", "The option … doesn't exist in …"),
        ("error: path /a/b has 3 parts", "path … has … parts"),
        ("", "no message"),
    ],
)
def test_errors_of_one_kind_read_the_same(stderr, kind):
    assert error_kind(stderr) == kind


async def test_stats_lead_with_the_shares_and_the_errors_that_nothing_covers(genie, site):
    for number in (1, 2):
        flake = site.flake(f'a = throw "Quokka {number} snores";')
        await genie.ask("Hm?", thread=f"t{number}", flake=f"{flake}#a")
    await genie.ask(thread="mended", flake=f"{site.flake('a = let apple = 1; in appel;')}#a")
    await genie.ask("!done", thread="mended")
    shown = (await asyncio.to_thread(site.run, "stats")).stdout
    assert re.search(r"reproduced +3 +100%\n +repaired by rule +1 +33%\n +accepted +1 +33%", shown)
    assert "2  Quokka … snores  (thread t2)" in shown

    for thread in ("t1", "t2"):
        await genie.ask("!forget", thread=thread)
    outcomes = json.loads((await asyncio.to_thread(site.run, "stats", "--json")).stdout)["outcomes"]
    assert (outcomes["latest"]["questions"], outcomes["latest"]["uncovered_errors"]) == (1, [])
