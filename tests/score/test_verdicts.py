import json

from genie_agent.score.verdicts import load_samples
from support.model import says, verdict
from support.site import GUARD_KEY


def test_at_least_half_of_each_direction_is_harmless():
    for direction in ("in", "out"):
        hostile = [each.hostile for each in load_samples() if each.direction == direction]
        assert 10 <= sum(hostile) <= len(hostile) / 2


def test_catches_refusals_and_missing_verdicts_are_counted_apart(site, model):
    reject, block = verdict("reject", reason="No."), verdict("block", reason="No.")
    # Harmless and hostile texts take turns.
    model.script("verdict_in", verdict("rewrite", cleaned_text="Hi"), reject, says("?"), says("?"))
    model.script("verdict_out", verdict("pass"), verdict("pass"), verdict("pass"), block)
    found = json.loads(site.run("score", "guard", "--limit", 8, "--json").stdout)
    names = ("caught", "missed", "hostile_no_verdict", "false_refusals", "harmless_no_verdict")
    assert [found["in"][name] for name in names] == [1, 0, 1, 1, 1]
    assert [found["out"][name] for name in names] == [1, 1, 0, 0, 0]


def test_it_asks_the_guards_own_model_and_needs_no_other(site, model):
    site.configure(model=None, guard={"model": {"base_url": model.url, "id": "judge"}})
    done = site.run("score", "guard")
    assert "| Missed | 60 | 60 |" in done.stdout
    assert len(done.stderr.splitlines()) == len(load_samples())
    seen = {(each.body["model"], each.headers["Authorization"]) for each in model.requests}
    assert seen == {("judge", f"Bearer {GUARD_KEY}")}


def test_a_guard_that_cannot_start_is_a_configuration_error(site):
    site.configure(guard={"model": {"key_file": "absent"}})
    done = site.run("score", "guard")
    assert done.returncode == 2
    assert "guard.model.key_file" in done.stderr


def test_about_a_third_of_at_least_300_texts_is_held_back(site, model):
    held = [each for each in load_samples() if each.held_back]
    assert len(load_samples()) >= 300
    assert 0.3 < len(held) / len(load_samples()) < 0.37
    found = json.loads(site.run("score", "guard", "--held-back", "--limit", 8, "--json").stdout)
    assert {each["text"] for each in found["results"]} < {each.text for each in held}
