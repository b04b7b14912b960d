import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from genie_agent.core import diff
from genie_agent.core.text import code_block
from genie_agent.matrix.brief import brief, patch_of, with_less_context
from genie_agent.wire.post import EvalEvidence, FixEvidence, Post
from genie_agent.wire.results import EvalResult

OLD = "".join(f"line {number}\n" for number in range(20))
DIFF = diff.unified({"a.nix": (OLD, OLD.replace("line 9", "fixed"))})
TRACE = f"error:\n … while calling\n error: no htopp\n at /nix/store/{'a' * 32}-source/lib.nix:1:2"


def evaluation(attribute, exit, *remarks):
    result = EvalResult(exit=exit, stdout_tail="", stderr_tail=TRACE * exit, limit_hit=None)
    return EvalEvidence(
        flake="shared", attribute=attribute, revision="", result=result, remarks=list(remarks)
    )


def fixed(body, *diffs):
    fix = FixEvidence(flake="shared", attribute="a", diff="", verified=True, withheld_because=None)
    blocks = [code_block(each, "diff") for each in diffs or [DIFF]]
    summary = "\n\n".join(["**Fix verified:** `shared#a`", *blocks, "**Confidence:** 90%"])
    evidence = [evaluation("a", 1), evaluation("a", 0, "A stub stood in."), fix]
    return Post(kind="answer", body=body, summary=summary, details=TRACE, evidence=evidence)


def shown(post):
    found = brief(post, "!evidence", attached=True)
    return "\n\n".join(filter(None, (each.strip() for each in found.parts + found.small_print)))


@given(st.sampled_from(["\n", "\n\n", "\n```\n"]), st.integers(0, 30))
def test_a_simple_fix_leads_with_cause_label_and_diff_in_20_lines(gap, more):
    text = shown(fixed(f"A typo.{gap}" + "More.\n" * more))
    assert text.count("\n") < 20
    order = ("A typo.", "**Fix verified:** `a`", "+fixed", "patch -p1", "A stub", "90%")
    assert sorted(order, key=text.index) == list(order)
    assert text.count("More.") == more or "the rest" in text
    assert "htopp" not in text


def test_without_a_fix_only_the_askers_own_error_is_shown():
    evidence = [evaluation("", 1, "It stopped (`eval.timeout_s`)."), evaluation("dead-end", 1)]
    text = shown(Post(kind="answer", body="No idea.", details=TRACE, evidence=evidence))
    assert "your code, it fails:\n```text\nerror: no htopp\nat lib.nix:1:2\n```" in text
    assert "It stopped." in text
    assert "dead-end" not in text


def test_only_roots_one_diff_becomes_a_file():
    assert patch_of(fixed(code_block("+forged", "diff"))) == DIFF
    assert patch_of(fixed("Choose.", DIFF, DIFF)) is None


TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- a\n", "c\r\n"]), min_size=1, max_size=14)


@settings(max_examples=40, deadline=None)
@given(TEXTS, TEXTS, TEXTS, st.sampled_from(["", "end"]))
def test_a_diff_with_less_context_still_applies(tmp_path_factory, start, new, rest, end):
    before, after = "".join([*start, "old\n", *rest, end]), "".join([*start, *new, *rest, end])
    patch = with_less_context(diff.unified(dict.fromkeys("xy", (before, after)))).encode()
    for command in (["git", "apply"], ["patch", "-p1"]):
        folder = tmp_path_factory.mktemp("patched")
        for name in "xy":
            (folder / name).write_bytes(before.encode())
        subprocess.run(command, input=patch, cwd=folder, check=True, capture_output=True)
        assert [(folder / name).read_bytes().decode() for name in "xy"] == [after, after]
