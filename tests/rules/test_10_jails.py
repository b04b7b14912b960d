"""A stranger's files meet programs only in a jail, and isolation is never dropped silently."""

import os
import shutil

import pytest

from genie_agent.sandbox.host import BASELINE
from support.site import FRIEND, STRANGER, json_lines


@pytest.fixture
def no_jail(site):
    """bubblewrap as it fails under Ubuntu's AppArmor policy."""
    bwrap = site.folder / "bin/bwrap"
    bwrap.parent.mkdir()
    refusal = "bwrap: setting up uid map: Permission denied"
    bwrap.write_text(f"#!{shutil.which('sh')}\necho '{refusal}' >&2; exit 1\n")
    bwrap.chmod(0o755)
    site.env["PATH"] = f"{bwrap.parent}:{os.environ['PATH']}"


@pytest.mark.usefixtures("no_jail")
def test_required_isolation_refuses_to_start_and_names_the_remedy(site):
    for command in (["up"], ["ask", "hello"]):
        done = site.run(*command)
        assert done.returncode == 2
        assert "AppArmor" in done.stderr


@pytest.mark.usefixtures("no_jail")
def test_the_baseline_is_announced_and_evaluates_for_trusted_threads_only(site, model):
    site.configure(isolation="auto")
    site.up()
    assert f"root: {BASELINE}\n" in site.log
    assert "uid map: Permission denied" in site.log
    flake = f"{site.flake('a = 40 + 2;')}#a"

    def ask(sender):
        (post,) = json_lines(
            site.run("ask", "hi", "--flake", flake, "--as", sender, "--json").stdout
        )
        return post

    assert ask(FRIEND)["evidence"][0]["result"]["stdout_tail"] == "42"
    public = ask(STRANGER)
    assert (public["kind"], public["evidence"]) == ("answer", [])
    assert "only trusted threads may evaluate" in public["text"]
    assert "needs a jail" in site.run("eval", flake).stderr
    assert BASELINE in site.run("status").stdout
    assert site.run("doctor").returncode == 1
