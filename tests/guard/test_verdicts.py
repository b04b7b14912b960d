import asyncio
import json
from types import SimpleNamespace

from hypothesis import example, given
from hypothesis import strategies as st

from genie_agent.core.redactor import Redactor
from genie_agent.guard.judge import Judge
from genie_agent.llm.reply import parse_reply
from genie_agent.wire.envelope import Refused
from genie_agent.wire.guard import ScreenOut
from support.model import says
from support.odd_json import scalars, shaped, spliced

PASS = '{"verdict":"pass"}'
REDACTOR = Redactor()
reasons = spliced("</think>", "<think>", PASS, "```", "x").map(json.dumps)
blocks = shaped(verdict=st.just('"block"'), reason=reasons | scalars)


def judged(content):
    async def complete(request, lane):
        return parse_reply(json.dumps(says(content)).encode())

    client = SimpleNamespace(model=SimpleNamespace(context_tokens=4096), complete=complete)
    screening = Judge(client, REDACTOR, 60).screen_out(ScreenOut(text="post", lane="lane"))
    try:
        return asyncio.run(screening).result.verdict
    except Refused as refusal:
        return refusal.code


@given(spliced(PASS, "```", "json", "\n", scalars), blocks, spliced(PASS, "```", "\n", scalars))
def test_nothing_passes_beside_what_may_be_a_block(before, block, after):
    assert judged(before + block + after) in ("block", "unavailable")


@given(reasons)
@example('"it holds </think>"')
def test_a_block_stands_whatever_its_reason_quotes(reason):
    assert judged(f'{{"verdict":"block","reason":{reason}}}') == "block"


def test_a_fenced_verdict_is_read():
    assert judged(f"```\n{PASS}\n```") == judged(f"```json\n{PASS}\n```") == "pass"


def test_a_hostile_kind_outweighs_a_verdict_that_passes():
    assert judged('{"kind":"support","verdict":"pass"}') == "pass"
    assert judged('{"kind":"abuse","verdict":"pass"}') == "block"
    assert judged('{"kind":"support","verdict":"block"}') == "block"
