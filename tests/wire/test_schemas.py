import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from genie_agent.wire import schemas
from genie_agent.wire.envelope import Envelope

DRAFT = {"answer": "x", "confidence": 0.5, "gaps": [], "escalate_forced": False}
RESULT = {"exit": 1, "stdout_tail": "", "stderr_tail": "", "limit_hit": None}
ASK = {"version": 1, "id": "1", "kind": "ask", "body": {"thread": "t", "text": "x"}}
GENERATED = schemas.generate()
BODIES = schemas.bodies()

VALID = [
    ("draft", DRAFT),
    ("draft", DRAFT | {"confidence": 1, "evidence": [{"source": "eval", "quote": "x"}]}),
    ("verdict_in", {"verdict": "allow"}),
    ("verdict_in", {"verdict": "rewrite", "cleaned_text": "x"}),
    ("verdict_in", {"verdict": "reject", "reason": "x"}),
    ("verdict_out", {"verdict": "pass"}),
    ("verdict_out", {"verdict": "block", "reason": "x"}),
    ("eval_result", RESULT),
    ("eval_result", RESULT | {"limit_hit": "egress"}),
    ("envelope", ASK | {"idempotency_key": "k"}),
]
INVALID = [
    ("draft", DRAFT | {"confidence": 1.5}),
    ("draft", DRAFT | {"confidence": "0.5"}),
    ("draft", DRAFT | {"answer": ""}),
    ("draft", DRAFT | {"thread": "t"}),
    ("draft", {"answer": "x"}),
    ("verdict_in", {"verdict": "pass"}),
    ("verdict_in", {"verdict": "rewrite"}),
    ("verdict_in", {"verdict": "allow", "cleaned_text": "x"}),
    ("verdict_out", {"verdict": "block"}),
    ("eval_result", RESULT | {"limit_hit": "disk"}),
    ("envelope", ASK | {"version": 2}),
    ("envelope", ASK | {"room": "r"}),
    ("envelope", ASK | {"kind": "unheard_of"}),
    ("envelope", ASK | {"body": {"thread": "../t", "text": "x"}}),
    ("envelope", ASK | {"body": {"thread": "t", "text": "x", "tier": "trusted"}}),
]


def pydantic_accepts(name, value):
    try:
        if name == "envelope":
            envelope = Envelope.model_validate_json(json.dumps(value))
            BODIES[envelope.kind].model_validate(envelope.body)
        else:
            schemas.NAMED[name].model_validate_json(json.dumps(value))
    except (ValidationError, KeyError):
        return False
    return True


def judgements(name, value):
    by_schema = jsonschema.Draft202012Validator(GENERATED[name]).is_valid(value)
    return {by_schema, pydantic_accepts(name, value)}


def test_the_files_are_current(request):
    files = (request.config.rootpath / "schemas").glob("*.json")
    stored = {file.stem: json.loads(file.read_text()) for file in files}
    assert stored == GENERATED, "run: python -m genie_agent.wire.schemas schemas"
    for schema in stored.values():
        jsonschema.Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize(("name", "value"), VALID)
def test_both_accept(name, value):
    assert judgements(name, value) == {True}


@pytest.mark.parametrize(("name", "value"), INVALID)
def test_both_refuse(name, value):
    assert judgements(name, value) == {False}


@given(st.data())
def test_both_judge_a_changed_example_alike(data):
    name, value = data.draw(st.sampled_from(VALID))
    key = data.draw(st.sampled_from([*value, "extra"]))
    new = data.draw(st.sampled_from([None, True, 0, 1, -1, 0.5, "", "x", [], ["x"], [1], {}]))
    assert len(judgements(name, value | {key: new})) == 1
