"""Grades a post by evaluating its patch. No model has a say."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genie_agent.cli.link import Link
from genie_agent.cli.snapshot import pack_flake
from genie_agent.sandbox.system import require_program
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
    if (flake := pack(task, diff)) is None:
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


def pack(task: Task, diff: str = "") -> dict[str, Any] | None:
    """The `flake` of a request, or None if the patch does not apply."""
    with tempfile.TemporaryDirectory(prefix="genie-score-") as scratch:
        # The model sees this name, so it must not be the task's, which gives the cause away.
        folder = Path(scratch, "project")
        for path, text in task.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        if diff and not (_apply(diff, folder) and (folder / "flake.nix").exists()):
            return None
        return pack_flake(f"path:{folder}#{task.attribute}", None)


def _apply(diff: str, folder: Path) -> bool:
    """Root wrote the diff, and git refuses one that leaves the folder."""
    alone = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = [str(require_program("git")), "apply"]
    done = subprocess.run(command, input=diff.encode(), cwd=folder, env=alone, capture_output=True)
    return done.returncode == 0


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
