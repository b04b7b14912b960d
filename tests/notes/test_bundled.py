import re
from pathlib import Path

import pytest

from genie_agent.root.notes import BUNDLED

NOTES = {path.stem: path.read_text() for path in sorted(BUNDLED.glob("*.md"))}
SHAPE = re.compile(
    r"# (?P<title>.+)\n\n"
    r"(?P<shown>\*\*Symptom\.\*\* .+\n\n\*\*Cause\.\*\* .+\n\n\*\*Fix\.\*\* .+\n\n"
    r"See: \[[^]]+\]\(https://\S+\))\n\n"
    r"<!-- keywords: .+ -->\n"
)


def test_there_are_at_least_eighty_notes():
    assert len(NOTES) >= 80


@pytest.mark.parametrize("name", NOTES)
def test_a_note_is_short_complete_and_found_by_its_title(name, recall):
    note = SHAPE.fullmatch(NOTES[name])
    assert note
    assert len(note["shown"].encode()) <= 1000
    assert all(line.count("`") % 2 == 0 for line in note["shown"].splitlines())
    assert name in recall(note["title"])


@pytest.mark.parametrize("questions", ["questions-tuning.tsv", "questions-held-out.tsv"])
def test_four_questions_in_five_recall_a_right_note(questions, recall):
    """A line is the right notes, or "-" if none covers the problem, then a tab and the question."""
    rows = [
        line.split("\t") for line in (Path(__file__).parent / questions).read_text().splitlines()
    ]
    assert {name for right, _ in rows for name in right.split()} <= {*NOTES, "-"}
    missed = [text for right, text in rows if not set(right.split()) & set(recall(text))]
    print(f"{questions}: {len(rows) - len(missed)} of {len(rows)}")
    assert len(missed) <= len(rows) / 5, missed
