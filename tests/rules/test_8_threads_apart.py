"""No shared context or worktree, and a slow thread delays no other."""

from support.daemons import reached, until
from support.model import calls

LOOP = "let l = builtins.genList (x: x) 99999; in builtins.all (_: builtins.all (_: true) l) l"


async def test_threads_share_no_context_files_or_worker(genie, model, site):
    await genie.ask("ONLY-IN-ONE", "one", flake=f"{site.flake('a = 1;')}#a")
    model.script("tier1", calls("ls", tree="project"))
    await genie.ask("hello", "two")
    assert "ONLY-IN-ONE" not in model.requests[-1].text
    assert "no files" in model.requests[-1].last
    assert genie.parts.workers.acquire("one") is not genie.parts.workers.acquire("two")


async def test_a_stalled_model_call_and_a_looping_flake_delay_nobody(genie, model, site):
    held = model.hold("tier1")
    await genie.submit(thread="stalled")
    await reached(held)
    await genie.submit(thread="looping", flake=f"{site.flake(f'a = {LOOP};')}#a")
    await until(lambda: "Evaluating" in genie.parts.activity.progress("looping"))
    post = await genie.ask(thread="quick", flake=f"{site.flake('a = 1;', name='quick')}#a")
    assert post.evidence[0].result.stdout_tail == "1"
    assert genie.parts.ledger.views.pending_by_thread().keys() == {"stalled", "looping"}
