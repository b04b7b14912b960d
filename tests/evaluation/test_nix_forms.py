"""Flakes and attribute paths that Nix's manual allows, and that Genie must not misreport."""

import json
import os

import pytest
from evaluation.test_inputs import LIBRARY, lock, node, uses

from genie_agent.config.load import load
from genie_agent.core.redactor import Redactor
from genie_agent.root import preflight
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.evaluation.query import Query
from genie_agent.root.worktrees.trees import Tree
from support.site import git


@pytest.fixture
async def evaluator(site, forge):
    config = load(str(site.config))
    return Evaluator(config, await preflight.isolate(config), Redactor())


@pytest.fixture
def evaluate(site, evaluator):
    async def evaluate(outputs="", files=None, attribute="a"):
        top = site.flake(outputs, files).rename(site.folder / f"tree-{len(done)}")
        done.append(top)
        return await evaluator.evaluate(Tree("project", ""), top, Query(attribute))

    done = []
    return evaluate


async def test_sets_that_hold_themselves_or_stand_for_strings_are_values(evaluate):
    outputs = 'a = let x = { own = [ x ]; f = y: y; text.__toString = _: "t"; }; in x;'
    result = (await evaluate(outputs)).result
    assert json.loads(result.stdout_tail) == {"own": ["«repeated»"], "f": "«lambda»", "text": "t"}


@pytest.mark.parametrize("written", ['"é@h.x"', 'homeConfigurations."é@h.x"^out'])
async def test_a_name_is_found_as_nix_reads_it_beside_a_broken_output(evaluate, written):
    outputs = 'homeConfigurations."é@h.x" = 1; checks = throw "no";'
    assert (await evaluate(outputs, attribute=written)).result.stdout_tail == "1"


async def test_a_flakes_own_words_are_no_limit(evaluate):
    evidence = await evaluate('a = throw "the service is temporarily unavailable";')
    assert (evidence.result.limit_hit, evidence.remarks) == (None, [])


CONTENT_ADDRESSED = 'derivation { name="x"; system="x"; builder="x"; __contentAddressed=true; }'
NEWER_LOCK = {"flake.lock": '{"version": 99}'}


@pytest.mark.parametrize(
    ("files", "remark"),
    [
        (uses('inputs.dep.url = "path:/home/ada/lib";'), "other folders"),
        (uses('inputs.dep.url = "git+file:///home/ada/lib";'), "other folders"),
        (uses('inputs.dep.url = "git+ssh://git@github.com/o/dep";'), "only public inputs"),
        (LIBRARY | NEWER_LOCK, "older Nix"),
        ({"flake.nix": f"{{ outputs = _: {{ a = {CONTENT_ADDRESSED}; }}; }}"}, "experimental"),
    ],
)
async def test_an_error_that_the_asker_may_not_have_is_marked(evaluate, files, remark):
    evidence = await evaluate(files=files)
    assert remark in " ".join(evidence.remarks), evidence.result.stderr_tail


async def test_a_locked_input_that_the_forge_hides_may_be_private(evaluate, site, forge):
    forge.push("o/dep", LIBRARY)
    dep, url = node(forge, site, "github")
    forge.failures += [404] * 9
    evidence = await evaluate(files=uses(f'inputs.dep.url = "{url}";') | lock(["dep"], dep=dep))
    assert "only public inputs" in " ".join(evidence.remarks), evidence.result.stderr_tail


async def test_an_input_is_tried_again_after_a_servers_passing_error(evaluate, site, forge):
    forge.push("o/dep", LIBRARY)
    dep, url = node(forge, site, "tarball")
    forge.failures.append(502)
    evidence = await evaluate(files=uses(f'inputs.dep.url = "{url}";') | lock(["dep"], dep=dep))
    assert evidence.result.stdout_tail == "42"


async def test_a_nix_that_is_too_old_is_named_as_the_cause(genie, site, monkeypatch, tmp_path):
    (tmp_path / "nix").write_text("#!/bin/sh\necho 'nix (Nix) 2.8.0'")
    (tmp_path / "nix").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    post = await genie.ask(flake=site.flake("a = 1;"))
    assert "Genie's own Nix (2.8.0) is too old" in post.text
    assert not [item for item in post.evidence if item.type == "eval"]


async def test_ciphertext_and_ignored_files_are_named_as_causes(genie, site):
    files = {
        "secrets.nix": b"\0GITCRYPT\0" + bytes(range(64)),
        "own.nix": "1",
        ".gitignore": "own*",
    }
    flake = site.flake("a = import ./secrets.nix; b = import ./own.nix;", files)
    git(flake, "init")
    git(flake, "add", ".")
    assert "git-crypt unlock" in (await genie.ask(flake=f"{flake}#a")).details
    assert "`git add -f own.nix`" in (await genie.ask(flake=f"{flake}#b")).details
