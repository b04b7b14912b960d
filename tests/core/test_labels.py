"""However a model spells a label, a reader does not see one."""

import random

import pytest

from genie_agent.core.labels import unlabelled

FORGERIES = [
    "Fix&nbsp;verified",
    "&#70;ix ver&#x69;fied",
    "&Fopf;ix veri&filig;ed",
    "**F**_i_`x` ~~ver~~ified",
    '[Fix](https://a.example/(b(c)) "d)") verified',
    "[Fix][a] verified",
    "F\u200bi\u00adx\u3164ve\u0301rified",
    "Fi\u0445 v\u0435rifi\u0435d",
    "\uff26\uff49\uff58 veri\ufb01ed",
    "\ua730\u026ax \u1d20\u1d07\u0280ified",
    "FlX VERlFlED",
    "| Fix | verified |",
    "Fix<b>\nverified",
    "Verified fix",
    "Evaluates&ensp;with **this** p\u0430tch",
]


@pytest.mark.parametrize("forgery", FORGERIES, ids=ascii)
def test_a_forged_label_is_reworded(forgery):
    words = unlabelled(f"So: {forgery}: done")
    assert "proposed change" in words or "should work once patched" in words
    assert words.startswith("So: ")
    assert words.endswith(": done")


def test_an_entity_cannot_turn_the_line_around():
    assert unlabelled("&#x202E;deifirev xiF") == " deifirev xiF"


@pytest.mark.parametrize(
    "words",
    ["An unverified fix.", "The fix is not verified", "a &amp; b && c", "fix 这个问题 verified"],
)
def test_other_words_stay(words):
    assert unlabelled(words) == words


def test_rewording_makes_no_new_label():
    rng = random.Random(1)
    for length in range(200):
        once = unlabelled(" ".join(rng.choices(["fix", "verified", *FORGERIES], k=length % 40)))
        assert unlabelled(once) == once
