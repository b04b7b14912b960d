"""Whatever goes wrong, each key gets one reply, and an error's text is never it."""

import json
import socket
import time
from types import SimpleNamespace

import pytest

from genie_agent.dispatcher import reviewer
from genie_agent.dispatcher.claude import LINE_SIZE_MAX
from genie_agent.dispatcher.reviewer import ATTEMPTS
from genie_agent.wire.expert import ExpertReply
from support.claude import REVIEW, fails, out_of_quota, uses, writes
from support.daemons import reached, until
from support.dispatcher import Dispatcher, claudes, gone

RESULT = f"echo '{json.dumps({'type': 'result', 'is_error': False, 'result': 'fine'})}'"


def unavailable(problem):
    return ExpertReply(thread="t", text=None, problem=problem)


async def test_an_api_error_is_shown_to_the_operator_alone(dispatcher, api):
    api.default = fails(500, "Internal details.")
    assert await dispatcher.ask() == unavailable("error")
    assert "Internal details." in str(await dispatcher.watch())
    api.default = writes(REVIEW)
    assert (await dispatcher.ask()).text == REVIEW


async def test_a_conversation_that_the_api_rejects_starts_afresh(dispatcher, api):
    await dispatcher.ask("first question")
    api.default = lambda request: fails(400) if "first question" in request.text else writes(REVIEW)
    assert (await dispatcher.ask()).text == REVIEW
    assert "first question" not in api.requests[-1].text


async def test_a_spent_quota_holds_until_its_reset_for_that_tier_alone(dispatcher, api, site):
    reset = int(time.time()) + 3600
    api.script(out_of_quota(reset))
    assert await dispatcher.ask() == unavailable("quota")
    await dispatcher.start()
    assert await dispatcher.ask() == unavailable("quota")
    assert ((await dispatcher.health()).unavailable_until, len(api.requests)) == (reset, 1)
    trusted = Dispatcher(site, api, "trusted")
    assert (await trusted.ask()).text == REVIEW
    await trusted.stop()


async def test_the_tier_is_back_once_the_reset_has_passed(dispatcher, api, monkeypatch):
    reset = int(time.time()) + 3600
    api.script(out_of_quota(reset))
    assert await dispatcher.ask() == unavailable("quota")
    monkeypatch.setattr(reviewer, "time", SimpleNamespace(time=lambda: reset))
    assert (await dispatcher.ask(within_s=7200)).text == REVIEW


async def test_a_refused_token_holds_until_a_new_one_is_saved(dispatcher, api, site):
    await dispatcher.ask("first question")
    api.default = fails(401)
    assert await dispatcher.ask() == unavailable("token")
    api.default = writes(REVIEW)
    assert await dispatcher.ask() == unavailable("token")
    site.secret("claude-public", "renewed")
    assert (await dispatcher.ask()).text == REVIEW
    assert api.requests[-1].token == "renewed"
    assert "first question" in api.requests[-1].text


async def test_an_unreachable_api_is_not_blamed_on_the_token(dispatcher):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        dispatcher.configure(base_url=f"http://127.0.0.1:{unserved.getsockname()[1]}")
        assert await dispatcher.ask() == unavailable("error")


async def test_a_silent_expert_ends_at_the_deadline(dispatcher, impostor):
    impostor("sleep 600 & sleep 600")
    assert await dispatcher.ask(within_s=0.5) == unavailable("deadline")
    assert (await dispatcher.health()).running == 0


@pytest.mark.parametrize("script", ["exit 0", f"{RESULT}; exit 1"])
async def test_a_missing_result_or_a_failed_exit_is_no_review(dispatcher, impostor, script):
    impostor(script)
    assert await dispatcher.ask() == unavailable("error")
    assert str(await dispatcher.watch()).count("ended with status") == ATTEMPTS


async def test_a_line_of_two_mebibytes_parses(dispatcher, api):
    api.script(writes("word " * 420_000))
    assert (await dispatcher.ask()).text.startswith("word word")


async def test_a_line_over_the_cap_fails_that_turn_alone(dispatcher, impostor):
    impostor(f"grep -q flood && head -c {3 * LINE_SIZE_MAX} /dev/zero; {RESULT}")
    assert await dispatcher.ask("flood") == unavailable("error")
    assert (await dispatcher.ask()).text == "fine"


async def test_a_killed_claude_starts_the_turn_over(dispatcher, api):
    await dispatcher.ask("first question")
    api.script(uses("Write", file_path="/tmp/worktree/half.nix", content="half done"))
    held = api.hold()
    key = await dispatcher.escalate("second question")
    await reached(held)
    claudes()[0].kill()
    assert await dispatcher.reply_to(key) == ExpertReply(thread="t", text=REVIEW)
    retried = api.requests[-1].text
    assert (retried.count("first question"), retried.count("second question")) == (1, 1)
    assert "half done" not in retried


async def test_a_dispatcher_killed_at_each_step_gives_one_review(dispatcher, api):
    await dispatcher.start(apart=True)
    held = api.hold()
    await dispatcher.escalate(key="same")
    await dispatcher.start(apart=True)
    await reached(held)
    (claude,) = claudes(dispatcher.process.pid)
    dispatcher.acknowledging.clear()
    await dispatcher.start(apart=True)
    await until(lambda: gone(claude) and dispatcher.replies)
    asked = len(api.requests)
    await dispatcher.start(apart=True)
    dispatcher.acknowledging.set()
    await dispatcher.escalate(key="same")
    await dispatcher.watch()
    # Unacknowledged, the one reply was sent again under its key.
    assert dispatcher.replies == 2 * [("same", ExpertReply(thread="t", text=REVIEW))]
    assert len(api.requests) == asked


async def test_a_turn_that_never_survives_is_given_up(dispatcher, api):
    for _ in range(ATTEMPTS):
        held = api.hold()
        await dispatcher.start()
        await dispatcher.escalate(key="same")
        await reached(held)
    await dispatcher.start()
    assert await dispatcher.reply_to("same") == unavailable("error")


async def test_a_reply_is_kept_until_root_takes_it(dispatcher):
    dispatcher.refusals_left = 2
    assert (await dispatcher.ask()).text == REVIEW
