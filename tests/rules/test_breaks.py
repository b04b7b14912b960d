import runpy
from pathlib import Path

TOP = Path(__file__).parents[2]


def test_each_rule_has_a_break_that_still_applies():
    breaks = runpy.run_path(str(TOP / "scripts/break_rules.py"))["BREAKS"]
    assert {rule for rule, *_ in breaks} == set(range(1, 13))
    stale = [
        (file, code)
        for _, file, code, _, tests in breaks
        if code not in (TOP / "src/genie_agent" / file).read_text()
        or not (TOP / "tests" / tests).exists()
    ]
    assert not stale
