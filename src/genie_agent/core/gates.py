"""The three gates that a proposed part must pass, in this order, to get an agent of its own."""

from dataclasses import dataclass

from genie_agent.core import budget
from genie_agent.core.policy import ALLOW, Point, Verdict, deny

FEWEST_PARTS = 2
MOST_PARTS = 4


@dataclass(frozen=True)
class Coverage:
    part: int
    files: int
    # Those that have been neither read nor given to an earlier part.
    new_files: int
    same_task_before: bool


def not_covered(coverage: Coverage) -> Verdict:
    if coverage.new_files or not (coverage.files or coverage.same_task_before):
        return ALLOW
    return deny("It is covered already.")


@dataclass(frozen=True)
class Reason:
    part: int
    files: int
    # Of all the proposed parts together.
    material_tokens: int
    context_tokens: int
    isolated: bool


def measured_reason(reason: Reason) -> Verdict:
    if reason.isolated or (reason.files and reason.material_tokens > reason.context_tokens):
        return ALLOW
    return deny("The material fits your own context.")


COVERED = Point("gate_covered", {"not_covered": not_covered})
REASON = Point("gate_reason", {"measured_reason": measured_reason})
AFFORDABLE = Point("gate_budget", budget.MODEL_CALL.rules)
