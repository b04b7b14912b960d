import difflib

from genie_agent.core.diff import unified
from support.site import git


def test_a_plain_patch_is_difflibs():
    old = [f"{number}\n" for number in range(40)]
    new = [*old[:5], "a\n", *old[6:9], *old[10:25], "b\n", *old[25:]]
    expected = "".join(difflib.unified_diff(old, new, "a/f", "b/f"))
    assert unified({"f": ("".join(old), "".join(new))}) == expected


def test_a_file_too_costly_to_match_gets_a_coarse_patch_that_applies(tmp_path):
    before = "".join(f"{number % 150}\n" for number in range(30_000))
    after = f"first\n{before}last"
    patch = unified({"f": (before, after)})
    assert len(patch) > len(before)
    (tmp_path / "f").write_text(before)
    (tmp_path / "patch").write_text(patch)
    git(tmp_path, "apply", "patch")
    assert (tmp_path / "f").read_text() == after
