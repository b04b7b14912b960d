import asyncio
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.config.models import Model
from genie_agent.llm import endpoint
from genie_agent.llm.client import ModelClient, OverContext
from genie_agent.llm.repetition import is_looping
from genie_agent.llm.reply import parse_reply
from genie_agent.llm.stream import Stream
from genie_agent.llm.verdict import read_verdict
from genie_agent.wire.results import VerdictIn
from support.model import Http, says
from support.odd_json import array, scalars, shaped
from support.servers import delta, events, pieces

HI = {"messages": [{"role": "user", "content": "Hi"}]}
call = shaped(index=scalars, id=scalars, function=shaped(name=scalars, arguments=scalars))
odd_delta = shaped(content=scalars, tool_calls=array(call), reasoning_details=array(call))


@given(st.text('aé€\n\u2028 "'), st.integers(1, 40), st.sampled_from(["\n", "\r\n"]))
def test_a_reply_is_the_same_however_it_is_cut(text, size, line_end):
    chunks = [*(delta(content=piece) for piece in pieces(text, 3)), delta("stop")]
    lines = [f"data:{json.dumps(chunk, ensure_ascii=False)}{line_end * 2}" for chunk in chunks]
    stream = Stream("")
    for piece in pieces("".join(lines).encode(), size):
        stream.feed(piece)
    assert parse_reply(stream.finish()).content == text.strip()


@given(array(shaped(delta=odd_delta, finish_reason=scalars)))
def test_an_odd_event_gives_json_or_nothing(choices):
    stream = Stream("")
    stream.feed(f'data: {{"choices":{choices}}}\n\ndata: [DONE]\n\n'.encode())
    assert isinstance(json.loads(stream.finish() or "{}"), dict)


@pytest.mark.parametrize(
    "first",
    [
        Http(200, events(delta(content="Half"), end="")),
        Http(200, events(delta(content="Half"), end="data: {broken\n\ndata: [DONE]\n\n")),
        Http(200, events({"error": {"message": "Overloaded", "code": "server_error"}})),
        Http(200, json.dumps({"error": {"message": "Rate limit", "code": 429}})),
        Http(200, "\n \n"),
        Http(529),
    ],
)
async def test_a_reply_that_fails_on_the_way_is_asked_for_again(model, monkeypatch, first):
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE_S", 0)
    model.script("tier1", first, says("Whole"))
    client = ModelClient(Model(base_url=model.url, id="m"), None)
    assert (await client.complete(HI, "lane")).content == "Whole"
    model.script("tier1", Http(200, events({"error": "over the context length"})))
    with pytest.raises(OverContext):
        await client.complete(HI, "lane")
    await client.close()


@pytest.mark.parametrize("field", ["content", "reasoning_content", "arguments"])
async def test_a_model_that_repeats_itself_is_hung_up_on(field):
    hung_up = asyncio.Event()

    async def recite(_reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        for piece in itertools.cycle(pieces("I can use read, grep, find and eval. ")):
            written = {field: piece}
            written = {"tool_calls": [{"function": written}]} if field == "arguments" else written
            writer.write(events(delta(**written), end="").encode())
            await asyncio.sleep(0)
            if writer.is_closing():
                break
        hung_up.set()

    async with await asyncio.start_server(recite, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = ModelClient(Model(base_url=url, id="m"), None)
        reply = await client.complete(HI, "lane")
        await hung_up.wait()
    assert reply.cut_off
    assert len(reply.content) < 1200


def test_similar_lines_and_a_quoted_trace_are_no_loop():
    hosts = "".join(f"  services.nginx.virtualHosts.h{n}.forceSSL = true;\n" for n in range(99))
    trace = "… while evaluating the attribute 'config'\n" * 40
    assert not is_looping(hosts, "")
    assert not is_looping(trace, json.dumps(trace, ensure_ascii=False))
    assert is_looping(trace, "")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ({"verdict": "allow", "reason": "fine", "cleaned_text": None}, "allow"),
        ({"verdict": "reject"}, "reject"),
        ({"verdict": "rewrite", "reason": "rude"}, None),
        ({"verdict": "allow", "but": "reject"}, None),
        ({"reason": "allow"}, None),
    ],
)
def test_a_verdict_written_as_one_object_is_read_by_its_tag(written, read):
    if read:
        assert read_verdict(VerdictIn, json.dumps(written)).root.verdict == read
    else:
        with pytest.raises(ValueError, match="validation error"):
            read_verdict(VerdictIn, json.dumps(written))
