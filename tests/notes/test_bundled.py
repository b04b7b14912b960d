import re
from pathlib import Path

import pytest

from genie_agent.core.note_match import quotes_error
from genie_agent.root.knowledge.note_files import BUNDLED

NOTES = {path.stem: path.read_text() for path in sorted(BUNDLED.glob("*.md"))}
SHAPE = re.compile(
    r"# (?P<title>.+)\n\n"
    r"(?P<shown>\*\*Symptom\.\*\* .+\n\n\*\*Cause\.\*\* .+\n\n\*\*Fix\.\*\* .+\n\n"
    r"See: \[[^]]+\]\(https://\S+\))\n\n"
    r"<!-- keywords: .+ -->\n"
)


def test_advice_names_no_release_to_install():
    fixes = {
        name: text.partition("**Fix.**")[2].partition("See: [")[0] for name, text in NOTES.items()
    }
    assert [name for name, fix in fixes.items() if re.search(r"-\d\d\.(05|11)", fix)] == []


def test_there_are_at_least_eighty_notes():
    assert len(NOTES) >= 80


@pytest.mark.parametrize("name", NOTES)
def test_a_note_is_short_complete_and_found_by_its_title(name, recall):
    note = SHAPE.fullmatch(NOTES[name])
    assert note
    assert len(note["shown"].encode()) <= 1000
    assert all(line.count("`") % 2 == 0 for line in note["shown"].splitlines())
    assert name in recall(note["title"])


@pytest.mark.parametrize(("questions", "floor"), [("tuning", 0.9), ("held-out", 0.65)])
def test_real_questions_recall_a_right_note(questions, floor, recall):
    """A line is the right notes, or "-" if none covers the problem, then a tab and the question."""
    lines = (Path(__file__).parent / f"questions-{questions}.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines]
    assert {name for right, _ in rows for name in right.split()} <= {*NOTES, "-"}
    hits = sum(not set(right.split()).isdisjoint(recall(text)) for right, text in rows)
    first = sum(not set(right.split()).isdisjoint(recall(text)[:1]) for right, text in rows)
    covered = sum(right != "-" for right, _ in rows)
    print(f"{questions}: {len(rows)} asked, {covered} covered, {hits} in top three, {first} first")
    assert hits >= floor * len(rows)


@pytest.mark.parametrize(
    ("name", "error", "matches"),
    [
        ("unfree", "Refusing to evaluate package 'a-1' in b:2 because it has an unfree license", 1),
        ("unfree", "Refusing to evaluate package 'a-1' in b:2 because it has problems", 0),
        ("attribute-missing", "error: attribute 'mako' missing", 1),
        ("attribute-missing", "my fonts are missing, and I get no error", 0),
    ],
)
def test_a_note_matches_only_its_own_error(name, error, matches):
    assert quotes_error(NOTES[name].partition("\n\n")[2], error) == matches
