import json

from hypothesis import assume, example, given
from hypothesis import strategies as st
from pydantic import ValidationError

from genie_agent.llm.reasoning import without_reasoning
from genie_agent.llm.reply import parse_reply
from genie_agent.wire.worker import Completion, FunctionCall
from support.odd_json import array, scalars, shaped, spliced

PAIRS = [("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("<|channel>", "<channel|>")]
words = spliced("<", ">", "`", "think", "/", "[", " ", "\n", "é", '"', "{}")
function = shaped(name=st.just('"read"'), arguments=shaped(path=scalars))
message = shaped(
    content=words.map(json.dumps) | array(shaped(type=st.just('"text"'), text=scalars)),
    tool_calls=array(shaped(function=function)),
)
bodies = shaped(
    choices=array(shaped(message=message, finish_reason=st.just('"stop"'))),
    usage=shaped(total_tokens=scalars),
)


@given(bodies)
@example('{"choices":[{"message":{}}],"usage":{"total_tokens":99999999999999999999}}')
def test_any_body_is_refused_or_can_be_sent_on_and_stored(body):
    try:
        reply = parse_reply(body.encode())
    except ValidationError:
        return
    calls = [FunctionCall(name=name, arguments=text) for name, text in reply.calls]
    completion = Completion(content=reply.content, calls=calls, cut_off=reply.cut_off)
    assert Completion.model_validate_json(completion.model_dump_json()) == completion
    assert reply.tokens is None or 0 < reply.tokens < 2**63


@given(words, st.sampled_from(PAIRS), words, words)
def test_nothing_between_a_pair_of_tags_is_left(before, tags, thought, after):
    text = f"{before}{tags[0]}musing{thought}musing{tags[1]}{after}"
    assume("think>" not in thought)
    assert "musing" not in without_reasoning(text)


@given(st.lists(st.sampled_from(["<think>", "</think>", "[THINK]", "<", "a", " "])).map("".join))
def test_whatever_tags_come_before_the_last_reasoning_it_is_dropped(before):
    answer = without_reasoning(f"{before}<think>PRIVATE</think>answer")
    assert answer.endswith("answer")
    assert "PRIVATE" not in answer
