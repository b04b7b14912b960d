"""SIGHUP, through `genie up`."""

import signal

import pytest

from support.site import STRANGER, eventually, json_lines

BLOCKED = {"s": {"ids": [STRANGER], "blocked": True}}


@pytest.fixture
def reload(site):
    up = site.up()

    def reload(**changes):
        site.configure(**changes)
        up.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded" in site.log)
        assert "restarting" not in site.log

    return reload


def is_answered(site):
    posts = json_lines(site.run("ask", "Why?", "--as", STRANGER, "--json").stdout)
    return "answer" in [post["kind"] for post in posts]


def test_people_and_notes_change_and_the_rest_is_named(site, reload):
    (site.folder / "bank").mkdir()
    (site.folder / "bank/a.md").write_text("# Wombat overlay fails\n\nThe wombat overlay fails.")
    assert is_answered(site)
    reload(people=BLOCKED, notes={"own": {"folder": "bank"}}, eval={"timeout_s": 5})
    assert not is_answered(site)
    assert "Wombat" in site.run("recall", "wombat overlay fails", "--json").stdout
    assert "some changes need a restart keys='eval'" in site.log


@pytest.mark.parametrize("mistake", [{"notes": {"own": {"folder": "missing"}}}, {"nots": 1}])
def test_after_a_mistake_all_of_the_old_settings_stay(site, reload, mistake):
    reload(people=BLOCKED, **mistake)
    assert "not reloaded" in site.log
    assert is_answered(site)
