import json

from hypothesis import given
from hypothesis import strategies as st

from genie_agent.readers.matrix_replies import thinned

_WORDS = st.sampled_from(["content", "keys", '"', "\\", "[{", "]", "é😀"])
_JSON = st.recursive(
    st.none() | st.integers() | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=20,
)


@given(_JSON, st.sampled_from([0, 100, 5000]))
def test_what_lies_beside_deep_nesting_is_unchanged(value, depth):
    text = json.dumps(value)
    reply = json.loads(thinned(f"[{text}, {'[' * depth}0{']' * depth}, {text}]".encode()))
    assert reply[0] == reply[2] == value
