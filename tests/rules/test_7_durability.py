"""Record, then acknowledge: `kill -9` of any process loses nothing and repeats nothing."""

import psutil
import pytest

from support.daemons import reached
from support.model import calls, replies
from support.site import STRANGER, eventually, json_lines


def descendants(process, word):
    def matches(child):
        try:
            return any(word in argument for argument in child.cmdline())
        except psutil.Error:
            return False

    return list(filter(matches, psutil.Process(process.pid).children(recursive=True)))


@pytest.mark.parametrize(
    ("victim", "role"),
    [
        ("genie_agent.root", "verdict_in"),
        ("genie_agent.root", "tier1"),
        ("genie_agent.root", "verdict_out"),
        ("genie_agent.guard", "verdict_in"),
        ("genie_agent.guard", "verdict_out"),
        ("worker.loop", "tier1"),
    ],
)
def test_a_kill_in_mid_turn_ends_in_exactly_one_answer(site, model, victim, role):
    model.script("tier1", calls("ls"))
    held = model.hold(role)
    flake = f"{site.flake('a = { }.b;')}#a"
    asking = site.start(
        "ask", "Why?", "--flake", flake, "--thread", "t", "--as", STRANGER, "--json"
    )
    assert held.reached.wait(60)
    jails = descendants(asking, "worker.loop")
    for process in descendants(asking, victim):
        process.kill()
    printed, _ = asking.communicate(timeout=60)

    (post,) = json_lines(printed)
    assert (asking.returncode, post["kind"]) == (0, "answer")
    assert "attribute 'b' missing" in post["text"]
    events = json_lines(site.run("log", "t", "--json").stdout)
    assert [event["event"] for event in events].count("Posted") == 1
    steps = [event["facts"]["tool"] for event in events if event["event"] == "StepTaken"]
    assert steps == ["eval", "recall", "lines", "ls"]
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in jails))


def test_a_question_outlives_every_process(site, model):
    held = model.hold("tier1")
    asking = site.start("ask", "Why?", "--thread", "t")
    assert held.reached.wait(60)
    daemons = descendants(asking, "genie_agent")
    asking.kill()
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in daemons))
    site.up()
    eventually(lambda: "Add the missing attribute." in site.run("log", "t").stdout)


async def test_a_repeated_key_changes_nothing(genie, model):
    first = await genie.submit(key="same")
    await genie.posts()
    await genie.start()
    assert await genie.submit(key="same") == first
    assert len(await genie.posts()) == len(model.requests) == 1


def test_a_message_that_crashes_root_twice_is_set_aside_and_no_other(site, model):
    up, crashes = site.up(), []
    innocent = model.hold("tier1")

    def crash_on_poison(request):
        if "POISON" in request.text:
            crashes.append(request)
            for root in descendants(up, "genie_agent.root"):
                root.kill()
        return replies()

    model.defaults["tier1"] = crash_on_poison
    bystander = site.start("ask", "Why?", "--thread", "other")
    assert innocent.reached.wait(60)
    assert "set it aside" in site.run("ask", "POISON", "--thread", "t").stdout
    assert len(crashes) == 2
    assert "Add the missing attribute." in bystander.communicate(timeout=60)[0]


async def test_an_orderly_restart_is_no_crash(genie, model):
    for _ in range(3):
        held = model.hold("tier1")
        await (genie.start() if genie.parts else genie.submit())
        await reached(held)
    await genie.start()
    assert [post.kind for post in await genie.posts()] == ["answer"]
