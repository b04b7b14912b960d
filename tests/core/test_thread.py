from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core.thread import Thread


@given(st.lists(st.sampled_from(["trusted", "public", "TRUSTED", ""])))
def test_the_tier_is_the_lowest_that_entered_and_the_fall_is_kept(tiers):
    thread = Thread("t", "matrix", "@a:b", "trusted")
    for position, tier in enumerate(tiers):
        thread = thread.entered_by(tier, position)
    lower = [position for position, tier in enumerate(tiers) if tier != "trusted"]
    assert thread.trusted == (not lower)
    assert thread.fell_at == min(lower, default=None)
