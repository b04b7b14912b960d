"""The whole set, through the real daemons and Nix, with a model that knows the reference fixes."""

import json
from collections import Counter

from genie_agent.core import tokens
from genie_agent.score.spread import spread


def test_every_task_is_broken_and_its_reference_fix_passes_the_hidden_check(site, patching, tasks):
    patching(lambda task: task.fix)
    done = site.run("score", "answers", "--json")
    (run,) = json.loads(done.stdout)["runs"]
    assert run["tasks"] == len(tasks) >= 40
    assert [r["task"] for r in run["results"] if not (r["reproduced"] and r["fixed"])] == []
    # A right fix that no rule yields only evaluates.
    verified = {r["task"] for r in run["results"] if r["verified"]}
    assert {"current-system", "defined-twice", "shadowed-by-rec", "shell-variable"} <= verified
    assert "off-by-one" not in verified


def test_the_large_tasks_do_not_fit_a_context_of_128k_tokens(tasks):
    sizes = [
        tokens.estimate("".join(t.files.values())) for t in tasks.values() if t.kind == "large"
    ]
    assert len(sizes) >= 3
    assert min(sizes) > 128 * 1024


def test_a_short_run_has_every_kind_of_task(tasks):
    kinds = Counter({task.kind for task in tasks.values()})
    ordered = spread(tasks.values(), lambda task: task.kind)
    assert Counter(task.kind for task in ordered[: len(kinds)]) == kinds
    assert sorted(task.name for task in ordered) == sorted(tasks)
