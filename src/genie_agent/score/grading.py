"""Grades a post by evaluating its patch. No model has a say."""

import json
from dataclasses import dataclass
from typing import Any

from genie_agent.cli.link import Link
from genie_agent.score.snapshots import flake_of, with_diff
from genie_agent.score.tasks import Task
from genie_agent.wire.operator import Evaluated
from genie_agent.wire.post import EvalEvidence, FixEvidence, Post


@dataclass(frozen=True)
class Grade:
    answered: bool
    reproduced: bool
    patched: bool
    verified: bool
    fixed: bool
    confidence: float | None
    # Why there is no answer, or no label.
    remark: str

    @property
    def verdict(self) -> str:
        if self.verified:
            return "fixed, verified" if self.fixed else "FALSELY verified"
        if self.patched:
            return "fixed, unverified" if self.fixed else "wrong patch"
        return "no patch" if self.answered else "no answer"


def grade(link: Link, task: Task, post: Post) -> Grade:
    evidence = post.evidence or []
    errors = [e.result.stderr_tail for e in evidence if isinstance(e, EvalEvidence)]
    fix = next((item for item in evidence if isinstance(item, FixEvidence)), None)
    answered = post.kind == "answer"
    return Grade(
        answered=answered,
        reproduced=any(task.error in error for error in errors),
        patched=fix is not None,
        verified=fix is not None and fix.verified,
        fixed=fix is not None and passes_check(link, task, fix.diff),
        confidence=post.confidence if answered else None,
        remark=((fix and fix.withheld_because) or "") if answered else post.body,
    )


def passes_check(link: Link, task: Task, diff: str) -> bool:
    """Whether, with the patch, the attribute evaluates and the hidden value is right."""
    if (flake := with_diff(flake_of(task.files, task.attribute), diff)) is None:
        return False
    for attribute in filter(None, (task.attribute, task.checked)):
        result = Evaluated(**link.call("evaluate", {"flake": flake | {"attribute": attribute}}))
        if result.exit:
            return False
    try:
        # As text, since Python takes 1 for True.
        return _canonical(json.loads(result.stdout_tail)) == _canonical(task.value)
    except ValueError:  # It was cut, and no right value is that long.
        return False


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
