import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core import rules
from genie_agent.core.policy import ALLOW, Point, Verdict, combine

verdicts = st.builds(Verdict, st.sampled_from(["allow", "pending", "deny"]), st.text(max_size=2))


@given(st.lists(verdicts), st.randoms())
def test_deny_beats_pending_beats_allow_in_any_order(given_verdicts, random):
    effects = {verdict.effect for verdict in given_verdicts}
    expected = next((effect for effect in ("deny", "pending") if effect in effects), "allow")
    assert combine(given_verdicts).effect == expected
    assert combine(random.sample(given_verdicts, len(given_verdicts))) == combine(given_verdicts)


def test_a_rule_that_raises_denies():
    def broken(_context):
        raise KeyError

    verdict = Point("test", {"sound": lambda _: ALLOW, "stored name": broken}).decide(None)
    assert (verdict.effect, verdict.rule) == ("deny", "stored name")


@pytest.mark.parametrize("tier", ["public", "Trusted", "trusted ", "owner", "", None])
def test_anything_not_exactly_trusted_is_public(tier):
    call = rules.ToolCall(
        "eval", True, rules.Use(0, 1), 0, needs_jail=True, jailed=False, tier=tier
    )
    assert not rules.TOOL_CALL.decide(call).allowed
    assert not rules.RECALL.decide(rules.Recall("private", "trusted", tier)).allowed
