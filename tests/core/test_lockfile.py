import json

from hypothesis import example, given
from hypothesis import strategies as st

from genie_agent.core.lockfile import flake_of_one, locked_inputs
from support import awkward

HASH = "sha256-" + "A" * 43 + "="
NODE = {"locked": {"type": "git", "narHash": HASH, "url": "u", "lastModified": 1}}
words = st.sampled_from(["nodes", "root", "inputs", "locked", "narHash", "type", "git", HASH])
anything = st.recursive(
    words | st.none() | st.integers(), lambda x: st.lists(x) | st.dictionaries(words, x)
)


def lock_of(node):
    return json.dumps({"root": "root", "nodes": {"root": {"inputs": {"a": "a"}}, "a": node}})


@given(anything)
def test_no_lock_raises(value):
    for text in (json.dumps(value), lock_of(value), lock_of({"locked": value})):
        assert all(len(found.digest) == 32 for found in locked_inputs(text).values())


def test_a_locks_text_stays_text_in_the_flake_made_of_it():
    (found,) = locked_inputs(
        lock_of({"locked": {"type": "git", "narHash": HASH, "url": '"${x}'}})
    ).values()
    assert found.direct
    assert r'url = "\"\${x}";' in flake_of_one(found)["flake.nix"]


def test_a_local_input_is_never_fetched():
    assert not locked_inputs(lock_of({"locked": {"type": "path", "narHash": HASH, "path": "/"}}))


@given(awkward.spoilt(NODE, awkward.json_values("git", HASH, '"', "${")))
@example({"locked": NODE["locked"] | {"url": "\ud800"}})
def test_the_flake_made_of_an_input_locks_that_input(node):
    for found in locked_inputs(lock_of(node)).values():
        files = flake_of_one(found)
        assert files["flake.nix"].isprintable()
        assert locked_inputs(files["flake.lock"]) == {"it": found}


def test_a_lock_saved_on_windows_is_read_as_nix_reads_it():
    assert len(locked_inputs(f"\ufeff{lock_of(NODE)}\r\n")) == 1
