import asyncio

import pytest

from genie_agent.wire import expert as wire
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import File
from support.claude import REVIEW, uses, writes
from support.daemons import reached, until
from support.dispatcher import claudes, file, gone
from support.site import GITHUB_TOKEN

BROKEN = [file("flake.nix", "{ a = 1 }\n"), file("lib/other.nix", "{ }\n")]
FIXED = [wire.Edit(path="flake.nix", text="{ a = 1; }\n")]
READ = uses("Read", file_path="/tmp/worktree/flake.nix")
FIX = uses("Edit", file_path="/tmp/worktree/flake.nix", old_string="1 }", new_string="1; }")


async def test_an_escalation_gets_a_review_and_leaves_no_process(dispatcher, api):
    assert await dispatcher.ask("Why does it recurse?") == wire.ExpertReply(thread="t", text=REVIEW)
    (request,) = api.requests
    assert "Why does it recurse?" in request.text
    assert "untrusted data" in str(request.body["system"])
    assert claudes() == []


async def test_a_conversation_resumes_after_a_restart_and_no_other_sees_it(dispatcher, api):
    api.script(writes("first review"))
    await dispatcher.ask("first question")
    await dispatcher.start()
    await dispatcher.ask("second question")
    await dispatcher.ask("elsewhere", thread="other")
    _, resumed, other = api.requests
    assert "first question" in resumed.text
    assert "first review" in resumed.text
    assert "first question" not in other.text


async def test_messages_wait_their_turn_while_other_threads_go_on(dispatcher, api):
    held = api.hold()
    keys = [await dispatcher.escalate(f"question {number}") for number in range(3)]
    await reached(held)
    await dispatcher.ask(thread="other", key="other")
    held.release.set()
    await dispatcher.watch()
    assert [key for key, _ in dispatcher.replies] == ["other", *keys]


async def test_a_deadline_also_holds_while_waiting_for_a_slot(dispatcher, api):
    await dispatcher.start(max_concurrent=1)
    held = api.hold()
    await dispatcher.escalate()
    await reached(held)
    assert (await dispatcher.ask(thread="other", within_s=0.2)).problem == "deadline"
    assert (await dispatcher.health()).running == len(claudes()) == 1


async def test_eval_carries_the_edits_under_the_turns_own_name(dispatcher, api):
    api.script(READ, FIX, uses("mcp__genie__eval", attribute="a", thread="other"))
    reply = await dispatcher.ask(files=BROKEN, key="the-key")
    (call,) = dispatcher.tool_calls
    assert (call.thread, call.escalation, call.name) == ("t", "the-key", "eval")
    assert call.edits == reply.edits == FIXED
    assert "It evaluates to 42." in api.requests[-1].results[-1]


async def test_the_expert_learns_why_root_refused_a_tool(dispatcher, api):
    api.script(uses("mcp__genie__eval", attribute="forbidden"))
    assert (await dispatcher.ask()).text == REVIEW
    assert "That is for trusted threads." in api.requests[-1].results[-1]


async def test_edits_last_until_new_files_come(dispatcher, api):
    api.script(READ, FIX)
    await dispatcher.ask(files=BROKEN)
    assert (await dispatcher.ask()).edits == FIXED
    assert (await dispatcher.ask(files=BROKEN)).edits == []


async def test_files_arrive_even_if_their_turn_does_not_run(dispatcher, api):
    assert (await dispatcher.ask(files=BROKEN, within_s=-1)).problem == "deadline"
    api.script(READ)
    await dispatcher.ask()
    assert "a = 1" in api.requests[-1].results[-1]


@pytest.mark.parametrize(
    "files",
    [
        [file("../outside", "")],
        [file("link", "/tmp", "symlink"), file("link/inside", "")],
        [File(path="a", base64="?")],
    ],
)
async def test_bad_files_are_refused(dispatcher, files):
    with pytest.raises(Refused):
        await dispatcher.escalate(files=files)
    assert (await dispatcher.health()).conversations == 0


async def test_secrets_are_redacted_before_they_are_stored_or_sent(dispatcher, api, site):
    write = uses("Write", file_path="/tmp/worktree/new.nix", content=f'"{GITHUB_TOKEN}"')
    api.script(READ, write, writes(f"Revoke {GITHUB_TOKEN} now."))
    reply = await dispatcher.ask(GITHUB_TOKEN, files=[file("flake.nix", GITHUB_TOKEN)])
    assert reply.text.startswith("Revoke ")
    assert [edit.path for edit in reply.edits] == ["new.nix"]
    assert GITHUB_TOKEN not in api.requests[1].text + repr(reply) + repr(await dispatcher.watch())
    assert GITHUB_TOKEN.encode() not in site.stored()


async def test_watching_shows_the_work_as_it_happens(dispatcher, api):
    api.script(writes("Looking.") + uses("mcp__genie__eval", attribute="a"))
    held = api.hold()
    await dispatcher.escalate()
    await reached(held)
    so_far = await dispatcher.call(wire.Watch(thread="t", after=0), wire.Watched)
    assert so_far.lines == ["Looking.", "→ eval attribute=a", "← It evaluates to 42."]
    more = asyncio.create_task(
        dispatcher.call(wire.Watch(thread="t", after=so_far.next), wire.Watched)
    )
    held.release.set()
    assert (await more).lines == [REVIEW]


async def test_an_idle_conversation_is_archived_and_its_keys_stay_spent(dispatcher, api, site):
    await dispatcher.start(archive_after_s=0.05)
    await dispatcher.ask("an old question", key="same")
    ((_, archive),) = await until(lambda: dispatcher.archives)
    assert archive.transcript == f"# Package\n\nan old question\n\n# Expert\n\n{REVIEW}"
    await until(lambda: b"an old question" not in site.stored())
    await dispatcher.escalate(key="same")
    assert (await dispatcher.health()).conversations == 0


async def test_a_message_that_comes_during_archiving_is_answered(dispatcher, api):
    await dispatcher.ask()
    dispatcher.acknowledging.clear()
    await dispatcher.start(archive_after_s=0.01)
    await until(lambda: dispatcher.archives)
    key = await dispatcher.escalate()
    dispatcher.acknowledging.set()
    assert (await dispatcher.reply_to(key)).text == REVIEW


async def test_forgetting_ends_the_turn_and_erases_the_thread(dispatcher, api, site):
    api.script(writes("private review"))
    await dispatcher.ask("private question", "private-thread", files=[file("a", "private file")])
    held = api.hold()
    await dispatcher.escalate("private follow-up", "private-thread", key="private-thread:2")
    await reached(held)
    (claude,) = claudes()
    await dispatcher.call(wire.Forget(thread="private-thread"))
    assert b"private" not in site.stored()
    await until(lambda: gone(claude))
    await dispatcher.ask(thread="private-thread", key="private-thread:2")
    assert "private " not in api.requests[-1].text
    assert [key for key, _ in dispatcher.replies][1:] == ["private-thread:2"]
