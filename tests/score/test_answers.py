import json
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from genie_agent.cli.link import Link
from genie_agent.core.diff import unified
from genie_agent.score.figures import calibration
from genie_agent.score.grading import Grade, passes_check
from genie_agent.score.snapshots import flake_of, with_diff
from support.daemons import PATIENCE_S
from support.model import Http, calls
from support.room import matrix_settings
from support.site import MODEL_KEY, eventually


def score(site, *options):
    done = site.run("score", "answers", "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_patch_counts_only_if_it_gives_the_hidden_value(site, tasks):
    task = tasks["misspelt-attribute"]
    wrong = task.files["flake.nix"].replace("hostName =", 'hostname = "x"; h =')
    diffs = [
        unified({"flake.nix": (task.files["flake.nix"], x)})
        for x in (task.mended["flake.nix"], wrong)
    ]
    with Link(str(site.config)) as link:
        assert [passes_check(link, task, diff) for diff in diffs] == [True, False]


def test_it_leaves_the_installation_alone_and_shows_no_solution(site, model, patching):
    site.configure(matrix=matrix_settings(site), user="genie")
    patching(lambda task: [])
    done = site.run("score", "answers", "--limit", 1)
    assert "| Reproduced | 1 |" in done.stdout
    assert "1/1 misspelt-attribute: fixed, verified" in done.stderr
    assert not site.state.exists()
    (request,) = model.requests
    assert request.headers["Authorization"] == f"Bearer {MODEL_KEY}"
    assert "misspelt-attribute" not in request.text
    offered = {tool["function"]["name"] for tool in request.body["tools"]}
    assert "edit" in offered
    assert not offered & {"clone", "gh_read", "propose", "web_fetch", "web_search"}


def test_strategies_differ_in_staffing_alone(site, model):
    part = {"skill": "reader", "files": ["flake.nix"], "why": "It would be missed."}
    parts = [part | {"name": name, "task": f"Look for {name}."} for name in ("names", "types")]
    reply = model.defaults["tier1"]

    def split_if_it_may(request):
        may = any(tool["function"]["name"] == "split" for tool in request.body["tools"])
        first = len(request.body["messages"]) == 2
        return calls("split", parts=parts, main="names") if may and first else reply

    model.defaults["tier1"] = split_if_it_may
    runs = score(site, "--limit", 1, "--strategies", "single, Always,gated")["runs"]
    assert {run["strategy"]: run["calls"] for run in runs} == {"single": 1, "always": 4, "gated": 2}


def test_under_a_cap_all_strategies_are_compared_on_the_same_tasks(site, patching):
    patching(lambda task: task.fix)
    found = score(site, "--strategies", "single,gated", "--max-tokens", 16_000)
    assert found["capped"]
    assert [(run["tasks"], run["tokens_spent"]) for run in found["runs"]] == [(2, 8000)] * 2


def test_the_cap_stops_a_turn_that_is_under_way(site, model):
    model.script("tier1", calls("eval", attribute="other") | {"usage": {"total_tokens": 2000}})
    model.hold("tier1")
    done = site.run("score", "answers", "--max-tokens", 1000)
    assert done.returncode == 1
    assert "stopped by --max-tokens" in done.stderr
    assert "| Tasks | 0 |" in done.stdout


def test_a_model_that_never_answers_fails_the_command_though_rules_do(site, model):
    model.defaults["tier1"] = model.defaults["draft"] = Http(401)
    done = site.run("score", "answers", "--limit", 1)
    assert done.returncode == 1
    assert "refused each call" in done.stderr


@pytest.mark.parametrize("option", ["--limit=0", "--max-tokens=-1", "--strategies=single,swarm"])
def test_a_bad_option_is_named(site, option):
    done = site.run("score", "answers", option)
    assert done.returncode == 2
    assert option.partition("=")[0] in done.stderr


def test_a_patch_for_other_files_does_not_apply(tasks):
    assert (
        with_diff(
            flake_of(tasks["missing-rec"].files, ""), unified({"flake.nix": ("other\n", "text\n")})
        )
        is None
    )


def test_calibration_sets_confidence_against_fixes_and_skips_missing_answers():
    outcomes = [(1.0, True), (0.8, False), (0.1, False), (None, False)]
    found = calibration([Grade(True, True, True, False, fixed, c, "") for c, fixed in outcomes])
    assert found["brier"] == round((0 + 0.64 + 0.01) / 3, 3)
    assert found["calibration"] == [
        {"from": 0, "to": 0.25, "answers": 1, "mean_confidence": 0.1, "fixed": 0},
        {"from": 0.75, "to": 1, "answers": 2, "mean_confidence": 0.9, "fixed": 1},
    ]


def test_a_second_signal_during_shutdown_leaves_nothing_running(site, model):
    held = model.hold("tier1")
    process = site.start("score", "answers", stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    assert held.reached.wait(PATIENCE_S)
    daemons = psutil.Process(process.pid).children()
    (root,) = [each for each in daemons if "genie_agent.root" in each.cmdline()]
    root.suspend()  # The command now waits for it, with the guard still to be stopped.
    status = Path(f"/proc/{root.pid}/status")
    eventually(lambda: root.status() == psutil.STATUS_STOPPED)
    process.terminate()
    eventually(lambda: "ShdPnd:\t0000000000004000" in status.read_text())
    process.terminate()
    root.resume()
    assert process.wait(PATIENCE_S) == 128 + signal.SIGTERM
    assert psutil.wait_procs(daemons, PATIENCE_S)[1] == []
