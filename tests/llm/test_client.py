"""The client against the errors and listings of llama.cpp, vLLM and Ollama, in their own words."""

import contextlib
import json

import pytest

from genie_agent.cli.checks.models import check_guard_model, check_model
from genie_agent.config.load import load
from genie_agent.config.models import Model
from genie_agent.llm import endpoint
from genie_agent.llm.client import Misconfigured, ModelClient, ModelError, OverContext
from genie_agent.llm.errors import Rejected
from support.github import Reply, WebServer
from support.model import calls, draft, says

HELLO = Reply(200, says("Hello"))
FROM_OLLAMA = Reply(200, says("Hello") | {"system_fingerprint": "fp_ollama"})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE_S", 0)
    monkeypatch.setattr(endpoint, "_LOADING_PAUSE_S", 0)
    with contextlib.closing(WebServer()) as server:
        yield server


@pytest.fixture
def ask(server):
    """The server gives the replies in turn, and then the last again."""
    model = ModelClient(Model(base_url=f"{server.url}/llm/v1", id="Qwen3", timeout_s=20), None)

    async def ask(*replies, text="Hi"):
        left = list(replies)
        server.pages["/llm/v1/chat/completions"] = lambda _: left.pop(0) if left[1:] else left[0]
        return await model.complete({"messages": [{"role": "user", "content": text}]}, "lane")

    return ask


def error(status, message):
    return Reply(status, {"error": {"message": message}})


def loaded(context):
    other = {"name": "other:latest", "context_length": 2048}
    return Reply(200, {"models": [other, {"name": "qwen3:latest", "context_length": context}]})


async def test_no_reply_counts_from_an_ollama_that_would_cut_the_prompt(server, ask):
    assert (await ask(FROM_OLLAMA)).content == "Hello"  # A proxy may hide the list.
    server.pages["/llm/api/ps"] = loaded(4096)
    with pytest.raises(Misconfigured, match=r"4096 tokens.*OLLAMA_CONTEXT_LENGTH=16384"):
        await ask(FROM_OLLAMA)
    server.pages["/llm/api/ps"] = Reply(200, {"models": []})
    with pytest.raises(Misconfigured):
        await ask(FROM_OLLAMA)
    server.pages["/llm/api/ps"] = loaded(16384)
    assert (await ask(FROM_OLLAMA)).content == "Hello"


async def test_other_servers_get_one_request_for_a_completion(server, ask):
    await ask(HELLO)
    assert len(server.requests) == 1


async def test_a_model_that_is_loading_is_waited_for(ask):
    assert (await ask(*[error(503, "Loading model")] * 6, HELLO)).content == "Hello"


@pytest.mark.parametrize(
    ("status", "message", "kind", "busy", "tries"),
    [
        (400, "request (9 tokens) exceeds the available context size", OverContext, False, 1),
        (400, "This model's maximum context length is 4096 tokens.", OverContext, False, 1),
        (400, "The prompt is longer than the maximum model length of 9.", OverContext, False, 1),
        (400, "the prompt is longer than the context length currently", OverContext, False, 1),
        (500, "Context size has been exceeded.", OverContext, False, 3),
        (500, "tools param requires --jinja flag", Misconfigured, False, 1),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', Misconfigured, False, 1),
        (400, "library/gemma3:latest does not support tools", Misconfigured, False, 1),
        (404, "model 'Qwen3' not found", Rejected, False, 1),
        (502, "Bad Gateway", ModelError, False, 3),
        (429, "Too many tokens, please wait", ModelError, True, 3),
        (503, "server busy, please try again.", ModelError, True, 3),
    ],
)
async def test_an_error_is_read_by_its_words(server, ask, status, message, kind, busy, tries):
    with pytest.raises(ModelError) as raised:
        await ask(error(status, message))
    assert (raised.type, raised.value.busy, len(server.requests)) == (kind, busy, tries)
    assert message not in str(raised.value)


@pytest.mark.parametrize(
    "marker",
    ["<|im_end|>", "<|turn>", "<turn|>", "<start_of_turn>", "[/INST]", "<\uff5cUser\uff5c>"],
)
async def test_no_templates_marker_reaches_the_server(server, ask, marker):
    nix = "f <| x |> g <nixpkgs> [ a ]"
    await ask(HELLO, text=f"é{marker}{nix}")
    sent = server.requests[0].json["messages"][0]["content"]
    assert sent == f"é{marker[0]} {marker[1:]}{nix}"


@pytest.mark.parametrize(
    ("listed", "state"),
    [
        ({"id": "qwen3", "max_model_len": 8192}, "FAIL"),
        ({"id": "/a.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 8192}}, "FAIL"),
        ({"id": "qwen3", "max_model_len": 16384}, "ok"),
        ({"id": "qwen3"}, "ok"),
    ],
)
async def test_the_doctor_compares_the_contexts(server, site, listed, state):
    objects = {"draft": draft(), "verdict_in": {"verdict": "allow"}}
    objects["verdict_out"] = {"verdict": "pass"}

    def answer(request):
        if name := request.json.get("response_format", {}).get("json_schema", {}).get("name"):
            return Reply(200, says(f"```\n{json.dumps(objects[name])}\n```"))
        return Reply(200, calls("recall", query="x"))

    server.pages["/v1/models"] = Reply(200, {"data": [listed]})
    server.pages["/v1/chat/completions"] = answer
    site.configure(model={"base_url": f"{server.url}/v1", "id": "qwen3", "context_tokens": 16384})
    findings = [
        x for check in (check_model, check_guard_model) async for x in check(load(site.config))
    ]
    assert [finding.state for finding in findings] == [state, state]
