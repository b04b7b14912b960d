"""Each kind of server gives an answer under default settings, and `doctor` agrees."""

import contextlib
import json
from datetime import UTC, datetime

import pytest

from genie_agent.cli.checks.models import check_guard_model, check_model
from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.llm import endpoint
from genie_agent.llm.today import today
from support import servers
from support.github import Reply, WebServer
from support.model import Http, calls, says
from support.servers import ANSWER, THOUGHT
from support.site import MODEL_KEY, STRANGER

KINDS = ["OpenAI", "DeepSeek", "Gemini", "OpenRouter", "LMStudio", "Ollama"]


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE_S", 0)


@pytest.fixture
def server(request, site):
    with contextlib.closing(getattr(servers, request.param)()) as server:
        site.configure(model={"base_url": server.url})
        yield server


async def findings(site):
    config = load(str(site.config))
    return [each for check in (check_model, check_guard_model) async for each in check(config)]


@pytest.mark.parametrize("server", KINDS, indirect=True)
async def test_a_question_and_a_follow_up_are_answered(genie, site, server):
    for question in ("Why the recursion?", "And then?"):
        post = await genie.ask(question, sender=STRANGER)
        assert (post.kind, post.body) == ("answer", ANSWER)
    assert len(await genie.events("StepTaken")) >= 2
    assert THOUGHT.encode() not in site.stored()
    server.refused.clear()
    assert (await genie.ask(thread="another", sender=STRANGER)).body == ANSWER
    assert server.refused == []
    assert [each.state for each in await findings(site)] == ["ok", "ok"]


@pytest.mark.parametrize("server", ["DeepSeek", "Gemini", "Ollama"], indirect=True)
async def test_reasoning_goes_back_once_with_the_calls_that_it_led_to(genie, server):
    await genie.ask()
    (message,) = servers.own_messages(server.taken[1])
    assert len(message["tool_calls"]) == 2
    assert json.dumps(message).count(THOUGHT) == 1
    server.taken.clear()
    await genie.ask(thread="another")
    assert THOUGHT not in json.dumps(server.taken[0])


async def test_a_refusal_that_no_change_cures_teaches_nothing(genie, model):
    sound, model.defaults["tier1"] = model.defaults["tier1"], Http(400, "temperature, you said")
    assert (await genie.ask()).failed
    model.defaults["tier1"] = sound
    await genie.ask(thread="another")
    assert "temperature" in model.seen("tier1")[-1].body


async def test_reasoning_is_set_for_the_model_alone_and_extra_fields_reach_both(genie, model):
    extra = {"top_k": 20, "stream": False, "chat_template_kwargs": {"enable_thinking": True}}
    await genie.start(model={"reasoning": "High", "extra": extra})
    await genie.ask(sender=STRANGER)
    work, guard = model.seen("tier1")[0].body, model.seen("verdict_in")[0].body
    assert work.items() >= (extra | {"reasoning_effort": "high"}).items()
    assert "stream_options" not in work
    assert (guard["top_k"], guard["reasoning_effort"]) == (20, "none")
    assert guard["chat_template_kwargs"] == {"enable_thinking": False}


def test_extra_fields_cannot_replace_the_request(site):
    site.configure(model={"extra": {"messages": []}})
    with pytest.raises(ConfigError, match=r"model\.extra.*`messages`"):
        load(str(site.config))


@pytest.mark.parametrize(
    ("day", "release"), [("2026-05-20", "25.11"), ("2026-06-01", "26.05"), ("2026-12-01", "26.11")]
)
def test_the_release_follows_from_the_date(day, release):
    now = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
    assert today(now).strip() == f"Today is {day}. The current NixOS release is {release}."


async def test_the_model_is_told_the_date(genie, model):
    await genie.ask()
    assert "The current NixOS release is" in model.seen("tier1")[0].body["messages"][0]["content"]


async def test_the_doctor_finds_what_only_a_tools_result_brings_out(site, model):
    said = json.dumps({"error": {"message": f"No role `tool`\n\x1b[2J for key {MODEL_KEY}"}})
    model.script("tier1", calls("recall", query="x"), *[Http(400, said)] * 2)
    finding, _ = await findings(site)
    assert finding.state == "FAIL"
    assert "No role `tool`" in finding.detail
    assert MODEL_KEY not in finding.detail
    assert finding.detail.isprintable()


@pytest.mark.parametrize("path", ["", "/api", "/v1/chat/completions"])
@pytest.mark.parametrize(
    "elsewhere",
    [
        Reply(404, b"404 page not found"),
        Reply(200, {"error": "Unexpected endpoint or method. (POST /chat/completions)"}),
        Reply(200, b"<!doctype html>"),
    ],
)
async def test_the_doctor_names_the_address_that_works(site, path, elsewhere):
    with contextlib.closing(WebServer()) as server:
        server.pages[f"{path}/chat/completions"] = elsewhere
        server.pages["/v1/chat/completions"] = Reply(200, says("Hello"))
        site.configure(model={"base_url": server.url + path})
        for finding in await findings(site):
            assert finding.detail.endswith(f'Set {finding.subject}.base_url = "{server.url}/v1".')


@pytest.mark.parametrize(
    ("status", "words", "remedy"),
    [
        (401, "Incorrect key", "Check model.key_file."),
        (404, "model 'mock' not found", "Check model.id."),
        (429, "insufficient_quota", "Add credit to the account."),
        (529, "Overloaded", "Check that the server runs, and model.base_url."),
    ],
)
async def test_the_doctors_remedy_fits_the_error(site, status, words, remedy):
    with contextlib.closing(WebServer()) as server:
        server.pages["/v1/chat/completions"] = Reply(status, {"error": {"message": words}})
        site.configure(model={"base_url": f"{server.url}/v1"})
        assert (await findings(site))[0].detail.endswith(f'It says: "{words}". {remedy}')
