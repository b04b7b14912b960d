from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core import patch_review
from genie_agent.core.nix_tokens import tokenize

PIECES = [
    "a",
    "=",
    ";",
    "{",
    "}",
    '"',
    "''",
    "${",
    "#",
    "\n",
    " ",
    ".",
    "./p",
    "1",
    "é",
    "let",
    "/*",
]
code = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


def test_words_in_strings_are_literals_and_interpolations_are_code():
    tokens = tokenize(b"a = \"b ${c.d} \\\" e\" + ''f ''${g}'' ./h; # i")
    found = [(token.text, token.kind[0]) for token in tokens if token.kind != "mark"]
    assert found == list(zip([*"abcdefg", "./h"], "nlnnlllp", strict=True))


@given(code, code, st.integers(1, 3), st.integers(1, 9))
def test_any_patch_is_judged_without_a_crash(before, after, line, column):
    file, site = patch_review.Comparison(before, after), patch_review.Site("f", line, column)
    assert all(patch_review.PROBE_MARK in probe for probe in patch_review.probes(file, site))
    try:
        patch_review.review({"f": (before, after)})
        patch_review.review_site(file, site)
    except patch_review.Objection as objection:
        assert str(objection).startswith("the patch")  # noqa: PT017
