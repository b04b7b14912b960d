"""Everything is bounded, and passing a limit gives a message that names it."""

import itertools

import pytest

from genie_agent.cli.errors import UsageError
from genie_agent.cli.snapshot import pack_flake
from genie_agent.wire.envelope import Refused
from support.model import calls, replies, says
from support.site import STRANGER


@pytest.fixture
def busy(model):
    """A model that never stops using tools, and writes no draft."""
    numbers = itertools.count()
    model.defaults["tier1"] = lambda _: calls("recall", query=f"q{next(numbers)}")
    model.defaults["draft"] = says("no")


async def test_a_long_message_is_declined_unread_and_unstored(genie, model, site):
    await genie.ask()
    post = await genie.ask("LONG" * 20_000, sender=STRANGER)
    assert "limits.message_size" in post.body
    assert len(model.requests) == 1
    assert b"LONGLONG" not in site.stored()
    assert genie.thread().trusted


async def test_queues_are_bounded(genie, model):
    await genie.start(limits={"queued_messages": 1, "active_threads": 1})
    held = model.hold("tier1")
    await genie.submit()
    await genie.submit()
    assert "limits.active_threads" in (await genie.ask(thread="other")).body
    held.release.set()
    assert "limits.queued_messages" in (await genie.posts())[0].body


@pytest.mark.usefixtures("busy")
@pytest.mark.parametrize(
    ("key", "settings", "most_calls"),
    [
        ("budget.normal.calls", {"budget": {"normal": {"calls": 3}}}, 3),
        ("budget.normal.tokens", {"budget": {"normal": {"tokens": 12_000}}}, 5),
        ("limits.tool_calls", {"limits": {"tool_calls": 2}}, 4),
    ],
)
async def test_a_turn_stops_at_its_budget_with_a_last_chance(
    genie, model, key, settings, most_calls
):
    await genie.start(**settings)
    assert key in (await genie.ask()).body
    assert len(model.requests) <= most_calls
    assert model.roles[-1] == "draft"


async def test_a_turn_stops_at_its_deadline(genie, model):
    await genie.start(budget={"normal": {"seconds": 0.3}})
    model.hold("tier1")
    assert "budget.normal.seconds" in (await genie.ask()).body


async def test_a_long_draft_is_sent_back(genie, model):
    model.script("tier1", replies("word " * 8000))
    assert (await genie.ask()).body == "Add the missing attribute."
    assert "limits.answer_size" in model.seen("tier1")[1].last


@pytest.mark.parametrize(("limit", "value"), [("worktree_size", "1KiB"), ("worktree_files", 1)])
async def test_a_large_folder_is_refused_by_the_command_and_by_root(genie, site, limit, value):
    flake = site.flake("a = 1;", {"large": "x" * 5_000_000})
    packed = pack_flake(str(flake), None)
    await genie.start(limits={limit: value})
    with pytest.raises(UsageError, match=f"limits.{limit}"):
        await genie.submit(flake=flake)
    with pytest.raises(Refused, match=f"limits.{limit}"):
        await genie.submit(flake=packed)


async def test_a_thread_holds_few_worktrees(genie, site):
    await genie.start(limits={"worktrees": 1})
    await genie.ask(flake=f"{site.flake('a = 1;', name='one')}#a")
    with pytest.raises(Refused, match=r"limits\.worktrees"):
        await genie.submit(flake=site.flake("a = 1;", name="two"))
