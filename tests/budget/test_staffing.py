import asyncio
import json

import pytest

from support.daemons import reached
from support.model import Held, Http, calls, replies


def part(name, skill="reader", files=None):
    files = [name] if files is None else files
    return {
        "name": name,
        "skill": skill,
        "task": f"TASK-{name}",
        "files": files,
        "why": "It is long.",
    }


def is_part(request):
    return "one of several agents" in request.body["messages"][0]["content"]


@pytest.fixture
def split(genie, model, site):
    """Has the lead propose parts, and returns what it is told. `agent` plays each part."""

    async def split(
        *parts, lines=5000, agent=lambda name, request: replies(f"REPORT-{name}"), **settings
    ):
        await genie.start(**{"budget": {"trusted": "open"}} | settings)
        files = {f"{name}/x.nix": f"# in {name}\n" * lines for name in "abcde"}
        lead = iter([calls("split", parts=parts, main=parts[-1]["name"])])

        def play(request):
            if is_part(request):
                return agent(request.text.split("TASK-")[1][0], request)
            return next(lead, replies())

        model.defaults["tier1"] = play
        post = await genie.ask(flake=f"{site.flake('a = 1;', files)}#a")
        return post.body if post.failed else model.seen("tier1")[-1].last

    return split


async def gates(genie):
    decisions = [event["facts"] for event in await genie.events("PolicyDecided")]
    return [(d["point"][5:], d["effect"]) for d in decisions if d["point"].startswith("gate_")]


async def test_a_repository_that_fits_one_context_never_splits(split, genie, model):
    assert "fits your own context" in await split(part("a"), part("b"), lines=300)
    assert not any(map(is_part, model.requests))
    assert await gates(genie) == [("covered", "allow"), ("reason", "deny")] * 2
    assert "more than your context" not in model.requests[0].text


async def test_one_that_cannot_fit_does_and_its_parts_run_at_once_blind_to_each_other(
    split, genie, model
):
    held = {name: Held(replies(f"REPORT-{name}")) for name in "ab"}

    def agent(name, request):
        if request.body["messages"][-1]["role"] == "user":
            return calls("read", path=f"{name}/x.nix")
        held[name].reached.set()
        held[name].release.wait(60)
        return held[name].reply

    splitting = asyncio.create_task(split(part("a"), part("b"), agent=agent))
    await asyncio.gather(*map(reached, held.values()))
    assert len(genie.parts.workers) == 1
    for each in held.values():
        each.release.set()
    told = await splitting
    assert told.index("REPORT-b") < told.index("REPORT-a")
    assert "more than your context" in model.requests[0].text
    assert "# in a" not in model.seen("tier1")[-1].text
    for request in filter(is_part, model.requests):
        assert ("TASK-a" in request.text) != ("TASK-b" in request.text)
        assert ("# in a" in request.text) + ("# in b" in request.text) <= 1
        assert "split" not in json.dumps(request.body["tools"])
    assert await gates(genie) == [(gate, "allow") for gate in ("covered", "reason", "budget")] * 2


async def test_declared_isolation_is_a_reason_and_a_skill_may_have_its_own_model(split, model):
    skills = {
        "apart": {"brief": "THE BRIEF", "tools": ["read"], "isolated": True, "model": "small"}
    }
    assert "REPORT-a" in await split(part("a", "apart"), part("b", "apart"), lines=1, skills=skills)
    assert {r.body["model"] for r in model.requests if "THE BRIEF" in r.text} == {"small"}


@pytest.mark.parametrize(
    ("parts", "settings", "reports", "words"),
    [
        ([part(name) for name in "abcde"], {}, "abce", "4 parts at most"),
        ([part("a", files=["c"]), part("b"), part("c")], {}, "bc", "covered already"),
        ([part("a", "wizard"), part("b", files=["a", "b"])], {}, "", "main part and one more"),
        ([part(name) for name in "abc"], {"open": {"calls": 13}}, "ac", "budget.open.calls"),
    ],
)
async def test_a_refused_part_returns_to_the_lead(split, parts, settings, reports, words):
    told = await split(*parts, budget={"trusted": "open", **settings})
    assert "".join(name for name in "abcde" if f"REPORT-{name}" in told) == reports
    assert words in told


async def test_a_failed_or_handed_back_part_returns_to_the_lead_and_is_on_its_record(split, site):
    endings = {"a": Http(400), "b": replies("Too hard.", escalate_forced=True)}
    told = await split(part("a"), part("b"), agent=lambda name, _: endings[name])
    assert told.count("is yours to finish") == 2
    stats = await asyncio.to_thread(site.run, "stats", "--json")
    assert json.loads(stats.stdout)["skill reader"] == {"failed": 1, "handed_back": 1}
    account = (await asyncio.to_thread(site.run, "diagnose", "t")).stdout
    for words in (
        "root up",
        "open: 5 of 32 calls",
        "gate_reason: allow",
        "split, by the lead",
        "model 0.",
    ):
        assert words in account


@pytest.mark.parametrize("tool", ["split", "write", "eval"])
async def test_a_tool_outside_the_skill_stops_the_turn(split, genie, tool):
    assert "may not use" in await split(part("a"), part("b"), agent=lambda *_: calls(tool))
    assert (await genie.events("Reviewed"))[0]["facts"]["lesson"] == "allowlist"


@pytest.mark.parametrize("budget", [{}, {"trusted": "open", "staffing": "single"}])
async def test_one_agent_is_the_default(split, model, budget):
    await split(part("a"), part("b"), budget=budget)
    assert "split" not in json.dumps(model.requests[0].body["tools"])
    assert not any(map(is_part, model.requests))
