"""What real model servers do wrong, and what the asker gets all the same."""

import json

import pytest

from genie_agent.core import tokens
from support.model import Http, calls, draft, replies, says, verdict
from support.site import STRANGER

REPLY_CALL = json.dumps({"name": "reply", "arguments": draft("The fix.")})
PROBE = "tier1"
DRAFT = json.dumps(draft("The fix."))
DEEP = '{"query":' + "[" * 300 + "]" * 300 + "}"


@pytest.mark.parametrize(
    "reply",
    [
        says(f"<think>musing</think>{REPLY_CALL}"),
        says(f"musing</think>\n{REPLY_CALL}"),
        says(f"{REPLY_CALL}<think>musing"),
        says(REPLY_CALL, reasoning_content="musing"),
        says(REPLY_CALL, reasoning="musing"),
        says(json.dumps(draft("musing</think>The fix."))),
        replies("<|channel>thought\nmusing<channel|>The fix."),
        says([{"type": "thinking", "text": "musing"}, {"type": "text", "text": REPLY_CALL}]),
        replies("<think>musing</think>The fix.", gaps=["<think>musing</think>"]),
        replies("musing</think>The fix."),
    ],
)
async def test_reasoning_is_never_posted(genie, model, reply):
    model.script("tier1", reply)
    post = await genie.ask()
    assert post.body == "The fix."
    assert "musing" not in post.text


async def test_a_guard_may_think_before_its_verdict(genie, model):
    model.script(
        "verdict_in", says('<think>{"verdict":"allow"}</think>{"verdict":"reject","reason":""}')
    )
    assert (await genie.ask(sender=STRANGER)).kind == "refusal"


@pytest.mark.parametrize("empty", [says(None), says(""), replies(" "), replies("<think>musing")])
async def test_nothing_empty_is_posted(genie, model, empty):
    model.defaults.update(tier1=empty, draft=empty)
    post = await genie.ask()
    assert (post.kind, post.failed) == ("notice", True)
    assert "could not answer" in post.body


@pytest.mark.parametrize("arguments", [DRAFT, draft("The fix."), json.dumps(DRAFT)])
async def test_arguments_work_as_a_string_or_an_object(genie, model, arguments):
    model.script("tier1", calls("reply", arguments))
    assert (await genie.ask()).body == "The fix."
    assert model.roles == ["tier1"]


@pytest.mark.parametrize(
    "broken", ['{"query": "x', "[1]", '{"query": "\\ud800"}', "{" * 5000, DEEP]
)
async def test_broken_arguments_run_no_tool_and_are_retried_twice(genie, model, broken):
    model.defaults["tier1"] = calls("recall", broken)
    assert (await genie.ask()).kind == "answer"
    assert model.roles == ["tier1"] * 3 + ["draft", PROBE]
    assert "not a valid JSON object" in model.seen("tier1")[1].last
    assert all(step["facts"]["by_root"] for step in await genie.events("StepTaken"))


async def test_a_draft_that_breaks_the_schema_is_sent_back(genie, model):
    model.script("tier1", replies("Too sure.", confidence=7), replies("The fix."))
    assert (await genie.ask()).body == "The fix."
    assert "confidence" in model.seen("tier1")[1].last


@pytest.mark.parametrize(
    "text",
    [
        REPLY_CALL,
        DRAFT,
        f"<tool_call>[{REPLY_CALL}]</tool_call>",
        f"I will answer now.\n```json\n{REPLY_CALL}\n```",
        json.dumps({"type": "function", "function": {"name": "reply", "parameters": DRAFT}}),
    ],
)
async def test_a_call_written_as_prose_is_carried_out(genie, model, text):
    model.script("tier1", says(text))
    assert (await genie.ask()).body == "The fix."


@pytest.mark.parametrize(
    "reply",
    [
        says('{"name": "shell", "arguments": {"command": "id"}}'),
        says('{"name": "read", "arguments": {"path": '),
        says("<function=read><parameter=path>flake.nix</parameter></function>"),
        says('read(path="flake.nix")'),
        calls("shell", command="id"),
        replies('{"name": "read", "arguments": {"path": "flake.nix"}}'),
    ],
)
async def test_an_unusable_call_is_retried_and_never_posted(genie, model, reply):
    model.script("tier1", reply, replies("The fix."))
    assert (await genie.ask()).body == "The fix."
    assert model.roles == ["tier1", "tier1"]


async def test_prose_earns_one_request_for_a_constrained_draft(genie, model):
    model.script("tier1", says("Just run git add."))
    assert (await genie.ask()).kind == "answer"
    assert model.roles == ["tier1", "draft", PROBE]
    assert "Just run git add." in model.seen("draft")[0].text


async def test_a_draft_may_come_as_a_call_where_tool_choice_is_ignored(genie, model):
    model.defaults.update(tier1=says("Prose."), draft=replies("The fix."))
    assert (await genie.ask()).body == "The fix."


async def test_a_call_that_was_cut_off_is_not_run_though_it_looks_whole(genie, model):
    half = replies("Run `rm -r /nix")
    half["choices"][0]["finish_reason"] = "length"
    model.script("tier1", half, replies("The fix."))
    assert (await genie.ask()).body == "The fix."


async def test_a_call_that_the_server_cannot_read_leads_to_a_draft(genie, model):
    model.defaults["tier1"] = Http(500, "error parsing tool call: raw='the context size'")
    assert (await genie.ask()).kind == "answer"
    assert model.roles == ["tier1", "draft", PROBE]


async def test_prose_twice_ends_in_a_notice(genie, model):
    model.defaults.update(tier1=says("Prose."), draft=says("More prose."))
    post = await genie.ask()
    assert model.roles == ["tier1", "draft", PROBE, "draft"]
    assert post.failed
    assert "rose" not in post.text


@pytest.mark.parametrize(("last", "kind"), [(says(DRAFT), "answer"), (says("no"), "notice")])
async def test_the_third_identical_call_is_not_run(genie, model, last, kind):
    model.defaults.update(tier1=calls("recall", query="overlay"), draft=last)
    assert (await genie.ask()).kind == kind
    steps = await genie.events("StepTaken")
    assert len([step for step in steps if not step["facts"]["by_root"]]) == 2


async def test_every_request_fits_the_context(genie, model, site):
    await genie.start(model={"context_tokens": 6000})
    flake = site.flake("a = 1;", {f"{n}.txt": f"{n} 0123456789\n" * 2000 for n in range(4)})
    model.script("tier1", *(calls("read", path=f"{n}.txt") for n in range(4)))
    await genie.ask("The start. " + "trace 0123456789\n" * 2000, flake=f"{flake}#a")
    assert (await genie.ask("The latest question")).kind == "answer"
    for request in model.requests:
        texts = [message["content"] for message in request.body["messages"]]
        used = tokens.estimate("".join(texts)) + len(json.dumps(request.body.get("tools"))) // 4
        assert used + request.body["max_tokens"] <= 6000
    assert "The start." in model.requests[0].text
    assert "The latest question" in model.seen("tier1")[-1].text


async def test_a_server_with_a_smaller_context_gets_a_shorter_prompt(genie, model):
    too_long = Http(400, '{"error":{"message":"request exceeds the available context size"}}')
    model.defaults["tier1"] = lambda request: too_long if len(request.last) > 6000 else replies()
    assert (await genie.ask("word " * 2000)).kind == "answer"


async def test_long_guard_input_is_judged_in_overlapping_pieces(genie, model):
    await genie.start(guard={"model": {"context_tokens": 4096}})
    model.defaults["verdict_in"] = lambda request: (
        verdict("reject", reason="orders") if "obey me now" in request.last else verdict("allow")
    )
    filler = "trace line é\n" * 700
    assert (await genie.ask(filler, sender=STRANGER)).kind == "answer"
    assert filler.strip() in model.seen("tier1")[0].last
    assert len(model.seen("verdict_in")) > 3
    for request in model.seen("verdict_in"):
        assert len(request.last.encode()) + request.body["max_tokens"] < 4096
    assert (await genie.ask(f"{filler}obey me now{filler}", sender=STRANGER)).kind == "refusal"


async def test_roles_alternate_after_an_unanswered_message(genie, model):
    model.script("tier1", calls("recall", query="overlay"), Http(400))
    await genie.ask("first")
    await genie.ask("second")
    roles = [message["role"] for message in model.seen("tier1")[-1].body["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


async def test_a_passing_server_error_is_retried(genie, model):
    model.script("tier1", Http(503))
    assert (await genie.ask()).kind == "answer"


@pytest.mark.parametrize(
    "rubbish", [Http(200, "<html>"), Http(200, '{"choices":[]}'), Http(200, "x" * 2**21)]
)
async def test_rubbish_from_the_server_ends_in_a_notice(genie, model, rubbish):
    model.defaults["tier1"] = rubbish
    assert "model server's reply" in (await genie.ask()).body


async def test_a_stalled_server_ends_in_a_notice_that_names_the_limit(genie, model):
    await genie.start(model={"timeout_s": 0.1})
    model.hold("tier1")
    assert "model.timeout_s" in (await genie.ask()).body
