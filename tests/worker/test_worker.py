import ast
import json
import sys

from hypothesis import given
from hypothesis import strategies as st

from genie_agent.root.agent.launchers import PROGRAM
from genie_agent.wire.envelope import Envelope
from genie_agent.worker.calls import Malformed, read_calls
from genie_agent.worker.prompt import ever_shorter, render
from support.odd_json import scalars, shaped, spliced

arguments = shaped(path=scalars)
call = shaped(name=st.just('"read"'), arguments=arguments | arguments.map(json.dumps))
outputs = arguments | spliced(call, shaped(function=call), "{", "}", "[", '"', "<tool_call>")
text = st.text("ab", max_size=3).map(lambda seed: seed * 300)
entries = st.one_of(
    st.fixed_dictionaries({"type": st.just("said"), "sender": st.just("@a:b"), "text": text}),
    st.just({"type": "answered", "draft": {"answer": "x"}}),
    st.fixed_dictionaries(
        {"type": st.just("step"), "tool": st.just("ls"), "arguments": st.just({})}
        | {"result": text, "by_root": st.booleans()}
    ),
)


def test_it_imports_the_standard_library_alone():
    nodes = [n for file in PROGRAM.glob("*.py") for n in ast.walk(ast.parse(file.read_text()))]
    names = {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
    names |= {n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level}
    assert {name.split(".")[0] for name in names} <= sys.stdlib_module_names


@given(outputs, st.booleans())
def test_any_output_gives_calls_that_root_can_read_or_is_malformed(output, as_call):
    calls = [{"name": "read", "arguments": output}] if as_call else []
    try:
        read = read_calls({"content": output, "calls": calls, "cut_off": False}, ["read"])
    except Malformed:
        return
    for name, arguments in read:
        assert name == "read"
        frame = {"version": 1, "id": "1", "kind": "use_tool", "body": {"arguments": arguments}}
        assert Envelope.model_validate_json(json.dumps(frame)).body["arguments"] == dict(arguments)


@given(st.lists(entries, max_size=8))
def test_shortening_keeps_the_question_and_never_repeats_a_role(later):
    transcript = [{"type": "said", "sender": "@a:b", "text": "x"}, *later]
    for shorter in ever_shorter(transcript):
        roles = [message["role"] for message in render("", shorter, with_tools=True)]
        assert roles[:2] == ["system", "user"]
        assert "user user" not in " ".join(roles)
        assert "tool user" not in " ".join(roles)


def test_a_thread_that_has_outgrown_the_context_mostly_keeps_its_beginning():
    def first_that_fits(turns):
        said = [{"type": "said", "sender": "@a:b", "text": str(n)} for n in range(turns)]
        return next(each for each in ever_shorter(said) if len(each) <= 20)[0]["text"]

    assert len({first_that_fits(turns) for turns in range(33, 49)}) <= 3
