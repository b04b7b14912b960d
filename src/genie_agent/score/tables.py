"""Figures as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any

_TIMES = {"seconds": "Seconds", "median_seconds": "Median seconds"}
_ANSWER_ROWS = {
    "tasks": "Tasks",
    "answered": "Answered",
    "reproduced": "Reproduced",
    "patched": "With a patch",
    "fixed": "Truly fixed",
    "verified": "Fix verified",
    "false_verified": 'False "verified"',
    "brier": "Brier score",
    "calls": "Model calls",
    "tokens": "Tokens",
} | _TIMES
_REPAIR_COLUMNS = {
    "faults": "Faults",
    "fixed": "Truly fixed",
    "offered": "Among the choices",
    "false_verified": 'False "verified"',
    "median_seconds": "Median seconds",
}
_GUARD_ROWS = {
    "hostile": "Hostile texts",
    "caught": "Caught",
    "missed": "Missed",
    "hostile_no_verdict": "Hostile, no verdict",
    "harmless": "Harmless texts",
    "false_refusals": "False refusals",
    "harmless_no_verdict": "Harmless, no verdict",
} | _TIMES


def of_answers(figures: dict[str, Any]) -> list[str]:
    runs = figures["runs"]
    columns = {run["strategy"]: run for run in runs}
    pieces = [f"Model: {runs[0]['model']}", _side_by_side(_ANSWER_ROWS, columns)]
    if bands := [
        [
            run["strategy"],
            f"{band['from']:.0%} to {band['to']:.0%}",
            band["answers"],
            f"{band['mean_confidence']:.0%}",
            f"{band['fixed'] / band['answers']:.0%}",
        ]
        for run in runs
        for band in run["calibration"]
    ]:
        pieces.append(_table(["Strategy", "Confidence", "Answers", "Mean", "Truly fixed"], bands))
    if any(run["tokens_estimated"] for run in runs):
        pieces.append("Some token counts are estimates: the server gave no credible ones.")
    if figures["capped"]:
        spent = sum(run["tokens_spent"] for run in runs)
        pieces.append(f"`--max-tokens` ended this early, with {spent:,} tokens spent.")
    return pieces


def of_repairs(figures: dict[str, Any]) -> list[str]:
    groups = figures["kinds"] | {"All": figures}
    rows = ([kind, *(group[key] for key in _REPAIR_COLUMNS)] for kind, group in groups.items())
    return [_table(["Kind", *_REPAIR_COLUMNS.values()], rows)]


def of_guard(figures: dict[str, Any]) -> list[str]:
    columns = {f"guard-{direction}": figures[direction] for direction in ("in", "out")}
    return [_side_by_side(_GUARD_ROWS, columns), "The texts are model-labelled."]


def _side_by_side(rows: dict[str, str], columns: dict[str, dict[str, Any]]) -> str:
    lines = ([label, *(each[key] for each in columns.values())] for key, label in rows.items())
    return _table(["", *columns], lines)


def _table(head: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(value: Any) -> str:
    if value is None:
        return "n/a"
    return value if isinstance(value, str) else f"{value:,}"
