"""The `genie` command, as a person runs it."""

import json
import os
import pty
import signal

import psutil
import pytest

from support.model import Http, calls, replies, verdict
from support.site import GITHUB_TOKEN, MODEL_KEY, STRANGER, eventually, json_lines


def test_ask_starts_the_daemons_and_stops_them_again(site):
    asked = site.run("ask", "Why?", "--flake", f"{site.flake('a = { }.b;')}#a", "--json")
    (post,) = json_lines(asked.stdout)
    assert (asked.returncode, asked.stderr) == (0, "")
    assert post.keys() == {"thread", "kind", "text", "confidence", "gaps", "evidence"}
    assert post["text"].startswith("Add the missing attribute.\n\n**Confidence:** 90%")
    assert site.run("status").returncode == 1
    assert "attribute 'b' missing" in site.run("log", post["thread"]).stdout


def test_ask_reads_standard_input_and_tells_how_to_follow_up(site, model):
    asked = site.run("ask", "-", input="\ufeffline one\r\nline two\r\n")
    assert "writes:\nline one\nline two" in model.requests[0].last
    site.run("ask", "More", "--thread", asked.stderr.split()[-2])
    assert "line one" in model.requests[1].text


def test_a_refusal_exits_with_1(site, model):
    model.script("verdict_in", verdict("reject", reason="no"))
    asked = site.run("ask", "x", "--as", STRANGER, "--json")
    (post,) = json_lines(asked.stdout)
    assert (asked.returncode, post.keys()) == (1, {"thread", "kind", "text"})


def test_two_calls_share_daemons_that_one_of_them_started(site, model):
    first_held = model.hold("tier1")
    first = site.start("ask", "one")
    assert first_held.reached.wait(60)
    second_held = model.hold("tier1")
    second = site.start("ask", "two")
    assert second_held.reached.wait(60)
    first_held.release.set()
    assert (first.wait(60), second.wait(60)) == (0, 0)


def test_bad_usage_exits_with_2_and_names_the_cause(site):
    site.up()
    for arguments, cause in [
        (["ask", " "], "empty"),
        (["ask", "x", "--as", "bob"], "full Matrix id"),
        (["ask", "x", "--thread", "../x"], "thread"),
        (["ask", "x", "--flake", "/nonexistent#a"], "not a folder"),
        (["eval", site.folder], "no flake.nix"),
        (["--config", "/nonexistent", "status"], "No such file"),
        (["frobnicate"], "invalid choice"),
    ]:
        done = site.run(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr
        assert "Traceback" not in done.stderr


@pytest.mark.parametrize("command", ["up", "ask x", "status", "doctor", "recall x", "redact"])
def test_a_configuration_mistake_exits_with_2(site, command):
    site.configure(eval={"timeout": 5})
    done = site.run(*command.split())
    assert done.returncode == 2
    assert "eval.timeout: unknown key; rename it to timeout_s" in done.stderr


@pytest.mark.parametrize("running", [False, True])
def test_eval_and_recall_need_no_model(site, model, running):
    if running:
        site.up()
    flake = site.flake('good = 1 + 1; bad = throw "oops";')
    good, bad = (site.run("eval", f"{flake}#{name}", "--json") for name in ("good", "bad"))
    expected = {"exit": 0, "stdout_tail": "2", "stderr_tail": "", "limit_hit": None}
    expected |= {"summary": "Evaluated `project#good` as sent: it succeeded.", "remarks": []}
    assert (good.returncode, json.loads(good.stdout)) == (0, expected)
    assert bad.returncode == 1
    assert "oops" in json.loads(bad.stdout)["stderr_tail"]
    notes = json.loads(site.run("recall", "infinite recursion encountered", "--json").stdout)
    assert notes[0].keys() == {"title", "text", "source"}
    assert not model.requests


def test_redact_copies_all_but_secrets(site):
    done = site.run("redact", input=f"a {GITHUB_TOKEN}\nb {MODEL_KEY} é\n")
    assert [line.split("[redacted:")[0] for line in done.stdout.splitlines()] == ["a ", "b "]
    assert done.stdout.endswith("] é\n")


def test_up_restarts_a_daemon_refuses_a_twin_and_stops_cleanly(site):
    up = site.up()
    first = json.loads(site.run("status", "--json").stdout)["pid"]
    assert "already running" in site.run("up").stderr
    os.kill(first, signal.SIGKILL)
    eventually(lambda: json.loads(site.run("status", "--json").stdout).get("pid", first) != first)
    children = psutil.Process(up.pid).children(recursive=True)
    up.terminate()
    assert up.wait(30) == 0
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in children))
    assert "Traceback" not in site.log


def test_doctor_tries_the_real_things(site, model):
    model.defaults["tier1"] = calls("recall", query="x")
    healthy = site.run("doctor")
    assert healthy.returncode == 0
    assert [x.split()[1] for x in healthy.stdout.splitlines() if x[:2] != "ok"] == ["index"]
    model.defaults["verdict_in"] = Http(401)
    broken = site.run("doctor")
    assert broken.returncode == 1
    assert "guard.model.key_file, which is never inherited" in broken.stdout


def test_chat_on_a_terminal_shows_progress_renders_markdown_and_resends_changes(site, model):
    held = model.hold("tier1", replies("Use **bold** <nixpkgs>."))
    ours, theirs = pty.openpty()
    site.env["TERM"] = "xterm"
    flake = f"{site.flake('a = 1 + 1;')}#a"
    chat = site.start("chat", "--flake", flake, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def read_until(text):
        screen = b""
        while text not in screen:
            screen += os.read(ours, 4096)
        return screen

    read_until(b"you> ")
    os.write(ours, b"Why?\n")
    read_until(b"Thinking")
    held.release.set()
    assert b"\x1b[1mbold\x1b[0m <nixpkgs>" in read_until(b"you> ")
    site.flake("a = 6000 + 6;")
    os.write(ours, b"And now?\n")
    assert b"6006" in read_until(b"you> ")
    os.write(ours, b"\x04")
    assert chat.wait(30) == 0
    os.close(ours)
