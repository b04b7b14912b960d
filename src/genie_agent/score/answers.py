"""Puts the tasks to Genie, once for each strategy, as its owner would at the terminal."""

import math
import sys
import time
from dataclasses import dataclass, field
from typing import Any

from genie_agent.cli.link import Link
from genie_agent.config.schema import Config
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.score.grading import Grade, grade
from genie_agent.score.snapshots import flake_of
from genie_agent.score.tasks import Task
from genie_agent.score.throwaway import throwaway
from genie_agent.wire.operator import Update
from genie_agent.wire.post import Post

_OWNER = "@owner:localhost"
_REFUSED = "the model server refused each call, and `genie doctor` shows why"
# No task needs the network, and with it no two runs would be alike.
_NETWORK_TOOLS = {name for name, tool in TOOLS.items() if tool.sends}


@dataclass(frozen=True)
class Spending:
    calls: int
    tokens: int
    estimated: bool

    @property
    def was_refused(self) -> bool:
        """The rules may have answered all the same, which says nothing of the model."""
        return self.calls > 0 and self.tokens == 0


@dataclass(frozen=True)
class Result:
    task: Task
    grade: Grade
    spending: Spending
    seconds: float


@dataclass
class Run:
    strategy: str
    model: str
    results: list[Result] = field(default_factory=list)
    # Also on tasks that were stopped, or are left out of the comparison.
    tokens_spent: int = 0


def score_answers(
    config: Config, tasks: list[Task], strategies: list[str] | None, max_tokens: int | None
) -> list[Run]:
    """Each strategy gets an equal share of the tokens left. All runs end on the same tasks."""
    runs: list[Run] = []
    left = max_tokens or math.inf
    wanted: list[str | None] = [*strategies] if strategies else [None]
    for strategy in wanted:
        run = _run(config, tasks, strategy, left / (len(wanted) - len(runs)))
        runs.append(run)
        left -= run.tokens_spent
        tasks = tasks[: len(run.results)]
    for run in runs:
        del run.results[len(tasks) :]
    return runs


def _run(config: Config, tasks: list[Task], strategy: str | None, share: float) -> Run:
    changes: dict[str, Any] = {
        "people": {"owner": {"ids": [_OWNER], "tools": sorted(TOOLS.keys() - _NETWORK_TOOLS)}},
        "eval": {"fetch_hosts": [], "builders": []},
        # Or a task's result would depend on the tasks before it.
        "budget": {"lessons": False},
    }
    if strategy:
        changes["budget"] |= {"trusted": "open", "staffing": strategy}
    name = strategy or "configured"
    with throwaway(config, name, **changes) as file, Link(file) as link:
        run = Run(name, link.call("read_status", {})["model"])
        for number, task in enumerate(tasks, 1):
            if run.tokens_spent >= share:
                break
            print(
                f"{name} {number}/{len(tasks)} {task.name}: ", end="", file=sys.stderr, flush=True
            )
            started = time.monotonic()
            post = _ask(link, task, share - run.tokens_spent)
            seconds, spending = time.monotonic() - started, _spending(link, task)
            run.tokens_spent += spending.tokens
            if post is None:
                print("stopped by --max-tokens", file=sys.stderr)
                break
            graded = grade(link, task, post)
            run.results.append(Result(task, graded, spending, seconds))
            outcome = f"{graded.verdict}, {spending.tokens:,} tokens, {seconds:.1f} s"
            remark = _REFUSED if graded.answered and spending.was_refused else graded.remark
            print(outcome, *filter(None, [remark]), sep=": ", file=sys.stderr)
    return run


def _ask(link: Link, task: Task, tokens_left: float) -> Post | None:
    """The post that settles the question, or None if the tokens ran out before it."""
    flake = flake_of(task.files, task.attribute)
    question = {"thread": task.name, "text": task.question, "flake": flake}
    after, progress = link.call("ask", question, key=task.name)["position"], ""
    post = None
    while True:
        follow = {"thread": task.name, "after": after, "progress": progress}
        update = Update.model_validate(link.call("follow", follow))
        for numbered in update.posts:
            after, post = numbered.position, post or numbered.post
        if not update.in_flight:
            return post
        progress = update.progress
        if not post and _spending(link, task).tokens > tokens_left:
            link.call("ask", {"thread": task.name, "text": "!stop"}, key=f"stop-{task.name}")
            return None


def _spending(link: Link, task: Task) -> Spending:
    events = link.call("read_log", {"thread": task.name})["events"]
    calls = [event["facts"] for event in events if event["event"] == "ModelCalled"]
    tokens = sum(call["tokens"] for call in calls)
    return Spending(len(calls), tokens, any(call["estimated"] for call in calls))
