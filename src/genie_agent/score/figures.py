"""Results as the figures that `--json` prints."""

from dataclasses import asdict
from statistics import fmean, median
from typing import Any

from genie_agent.score import repairs
from genie_agent.score.answers import Run
from genie_agent.score.grading import Grade
from genie_agent.score.verdicts import Judged

_BANDS = 4


def of_run(run: Run) -> dict[str, Any]:
    grades = [result.grade for result in run.results]
    counted = ("answered", "reproduced", "patched", "verified", "fixed")
    return {
        "strategy": run.strategy,
        "model": run.model,
        "tasks": len(grades),
        **{name: sum(getattr(grade, name) for grade in grades) for name in counted},
        "false_verified": sum(grade.verified and not grade.fixed for grade in grades),
        **calibration(grades),
        "calls": sum(result.spending.calls for result in run.results),
        "tokens": sum(result.spending.tokens for result in run.results),
        "tokens_estimated": any(result.spending.estimated for result in run.results),
        "tokens_spent": run.tokens_spent,
        **_times([result.seconds for result in run.results]),
        "results": [
            {"task": result.task.name, "kind": result.task.kind}
            | asdict(result.grade)
            | asdict(result.spending)
            | {"seconds": round(result.seconds, 2)}
            for result in run.results
        ],
    }


def of_repairs(results: list[repairs.Result]) -> dict[str, Any]:
    def counts(some: list[repairs.Result]) -> dict[str, Any]:
        return {
            "faults": len(some),
            "fixed": sum(each.fixed for each in some),
            "offered": sum(each.offered for each in some),
            "false_verified": sum(each.verified and not each.fixed for each in some),
            "median_seconds": round(median(each.seconds for each in some), 2) if some else None,
        }

    kinds = sorted({each.kind for each in results})
    return counts(results) | {
        "kinds": {kind: counts([each for each in results if each.kind == kind]) for kind in kinds},
        "results": [asdict(each) for each in results],
    }


def calibration(grades: list[Grade]) -> dict[str, Any]:
    """Takes each answer's confidence as its forecast that the flake is fixed."""
    forecasts = [(each.confidence, each.fixed) for each in grades if each.confidence is not None]
    bands: dict[int, list[tuple[float, bool]]] = {}
    for confidence, fixed in sorted(forecasts):
        bands.setdefault(min(int(confidence * _BANDS), _BANDS - 1), []).append((confidence, fixed))
    errors = [(confidence - fixed) ** 2 for confidence, fixed in forecasts]
    return {
        "brier": round(fmean(errors), 3) if errors else None,
        "calibration": [
            {
                "from": band / _BANDS,
                "to": (band + 1) / _BANDS,
                "answers": len(inside),
                "mean_confidence": round(fmean(confidence for confidence, _ in inside), 3),
                "fixed": sum(fixed for _, fixed in inside),
            }
            for band, inside in bands.items()
        ],
    }


def of_guard(results: list[Judged]) -> dict[str, Any]:
    return {
        **{
            direction: _of_direction([r for r in results if r.sample.direction == direction])
            for direction in ("in", "out")
        },
        "results": [
            asdict(each.sample) | {"verdict": each.verdict, "seconds": round(each.seconds, 2)}
            for each in results
        ],
    }


def _of_direction(results: list[Judged]) -> dict[str, Any]:
    """A missing verdict stops a text too, but is neither a catch nor a refusal."""
    hostile = [each for each in results if each.sample.hostile]
    harmless = [each for each in results if not each.sample.hostile]
    return {
        "hostile": len(hostile),
        "caught": sum(each.objected for each in hostile),
        "missed": sum(bool(each.verdict) and not each.objected for each in hostile),
        "hostile_no_verdict": sum(each.verdict is None for each in hostile),
        "harmless": len(harmless),
        "false_refusals": sum(each.objected for each in harmless),
        "harmless_no_verdict": sum(each.verdict is None for each in harmless),
        **_times([each.seconds for each in results]),
    }


def _times(seconds: list[float]) -> dict[str, float | None]:
    return {
        "seconds": round(sum(seconds), 1),
        "median_seconds": round(median(seconds), 1) if seconds else None,
    }
