import contextlib
import json

import pytest

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.config.models import Model
from genie_agent.core.redactor import Redactor
from genie_agent.llm.client import ModelError, OverContext
from genie_agent.llm.tape import open_client
from genie_agent.llm.today import today
from support.model import Http, draft, replies, says
from support.room import matrix_settings
from support.site import GITHUB_TOKEN, GUARD_KEY, MODEL_KEY, STRANGER


def client(site, mode, **changes):
    site.configure(tape={"mode": mode, "folder": "tape"})
    config = load(str(site.config))
    model = Model(**dict(config.model) | {"key_file": None} | changes)
    return contextlib.aclosing(Closing(open_client("root", model, None, config.tape, Redactor([]))))


class Closing:
    def __init__(self, client):
        self.aclose = client.close
        self._client = client

    async def ask(self, text):
        request = {"messages": [{"role": "user", "content": text}]}
        return (await self._client.complete(request, "lane")).content


async def test_a_tape_holds_no_key_secret_or_address(genie, site, model):
    model.script("tier1", replies(f"Use {MODEL_KEY} or {GITHUB_TOKEN}."))
    await genie.start(tape={"mode": "record", "folder": "tape"})
    await genie.submit(f"Is {GITHUB_TOKEN} my token?", sender=STRANGER)
    await genie.posts()
    root, guard = ((site.folder / f"tape/{name}.jsonl").read_text() for name in ("root", "guard"))
    assert "my token?" in root
    assert "my token?" in guard
    for private in (MODEL_KEY, GUARD_KEY, GITHUB_TOKEN, "127.0.0.1"):
        assert private not in root + guard


async def test_a_request_that_is_not_on_the_tape_says_so(genie, model):
    await genie.start(tape={"mode": "record", "folder": "tape"})
    await genie.start(tape={"mode": "replay"})
    post = await genie.ask()
    assert post.failed
    assert "not on the tape" in post.text
    assert model.requests == []


async def test_replies_and_failures_come_back_in_order_across_recordings(site, model):
    model.script("tier1", says("one"), Http(413), Http(401), says("two"))
    for _ in range(4):
        async with client(site, "record") as recorder:
            with contextlib.suppress(ModelError):
                await recorder.ask("Again?")
    async with client(site, "replay") as player:
        assert await player.ask("Again?") == "one"
        with pytest.raises(OverContext):
            await player.ask("Again?")
        with pytest.raises(ModelError, match="HTTP 401"):
            await player.ask("Again?")
        assert [await player.ask("Again?") for _ in range(2)] == ["two", "two"]


async def test_a_tape_saved_by_an_editor_still_plays(site, model):
    model.script("tier1", says("one"))
    async with client(site, "record") as recorder:
        await recorder.ask("Größe?")
    file = site.folder / "tape/root.jsonl"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    async with client(site, "replay") as player:
        assert await player.ask("Größe?") == "one"


def test_a_missing_damaged_or_foreign_tape_is_named(site):
    with pytest.raises(ConfigError, match=r"cannot read .*root\.jsonl"):
        client(site, "replay")
    client(site, "record")
    with pytest.raises(ConfigError, match="another model"):
        client(site, "record", id="other")
    with (site.folder / "tape/root.jsonl").open("a") as file:
        file.write('{"request": {"mess')
    with pytest.raises(ConfigError, match="line 2 of"):
        client(site, "replay")


def test_no_room_is_ever_taped(site):
    site.configure(tape={"mode": "record", "folder": "tape"}, matrix=matrix_settings(site))
    with pytest.raises(ConfigError, match="!forget"):
        load(str(site.config))


def test_a_scored_run_replays_to_the_same_grades(site, model, patching):
    def grades(mode):
        site.configure(tape={"mode": mode, "folder": "tape"})
        (run,) = json.loads(site.run("score", "answers", "--limit", 2, "--json").stdout)["runs"]
        return [result | {"seconds": 0} for result in run["results"]]

    patching(lambda task: task.fix)
    recorded = grades("record")
    model.requests.clear()
    assert grades("replay") == recorded
    assert all(result["fixed"] for result in recorded)
    assert model.requests == []


async def test_a_tape_of_the_first_format_plays_under_todays_prompts(genie, site, model):
    def exchange(said, purpose, content="", calls=()):
        messages = [{"role": "system", "content": "As it was."}, {"role": "user", "content": said}]
        bound = {"response_format": {"json_schema": {"name": purpose}}} if purpose else {}
        reply = {"content": content, "calls": calls, "cut_off": False, "tokens": None}
        return {"request": {"messages": messages} | bound, "reply": reply}

    frame = "<text>\n{}\n</text>\nGive your verdict on the text above.".format
    tapes = {
        "root": [
            exchange(f"{STRANGER} writes:\nWhy?", "", "", [["reply", json.dumps(draft("So."))]])
        ],
        "guard": [
            exchange(frame("Why?"), "verdict_in", '{"verdict":"allow"}'),
            exchange(frame("So.\n\n**Confidence:** 90%"), "verdict_out", '{"verdict":"pass"}'),
        ],
    }
    (site.folder / "tape").mkdir()
    for name, exchanges in tapes.items():
        lines = [{"model": "mock", "context_tokens": 16384, "weak": False}, *exchanges]
        (site.folder / f"tape/{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    await genie.start(tape={"mode": "replay", "folder": "tape"})
    assert (await genie.ask("Why?", sender=STRANGER)).body == "So."
    assert (await genie.ask("Why not?", thread="other", sender=STRANGER)).failed
    assert model.requests == []


async def test_a_tape_plays_on_another_day_and_holds_no_reasoning(site, model):
    model.script("tier1", says("one", reasoning_content="PRIVATE", tool_calls=[{"function": {}}]))
    async with client(site, "record") as recorder:
        await recorder.ask(f"Hello.{today(0)}")
    async with client(site, "replay") as player:
        assert await player.ask(f"Hello.{today(2e9)}") == "one"
    assert "PRIVATE" not in (site.folder / "tape/root.jsonl").read_text()
