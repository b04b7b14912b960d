"""The settings about what a turn may spend, and on whom."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from genie_agent.config.values import Count, Seconds, Section, lower_case

Level = Annotated[Literal["tight", "normal", "open"], BeforeValidator(lower_case)]
_ALLOWANCES = {
    "tight": {"calls": 4, "tokens": 50_000, "seconds": 300},
    "normal": {"calls": 12, "tokens": 200_000, "seconds": 900},
    "open": {"calls": 32, "tokens": 600_000, "seconds": 1800},
}


class Allowance(Section):
    calls: Count
    """Bounds one turn's tier-1 calls at this level."""
    tokens: Count
    """Bounds their tokens."""
    seconds: Seconds
    """Bounds the turn's time."""


class Budget(Section):
    public: Level = "normal"
    """The level for threads of that tier."""
    trusted: Level = "normal"
    """The level for threads of that tier."""
    tight: Allowance
    """The level with one agent."""
    normal: Allowance
    """The level that adds the verifier, and one rework."""
    open: Allowance
    """The level that adds gated sub-agents."""
    staffing: Annotated[Literal["single", "always", "gated"], BeforeValidator(lower_case)] = "gated"
    """For comparison by [`genie score`](scoring.md): `"single"` never splits, and `"always"` keeps
    only the budget gate."""
    lessons: bool = True
    """Whether prompts carry [lessons](budgets.md#lessons)."""

    @model_validator(mode="before")
    @classmethod
    def _levels_have_defaults(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        tables = {level: raw.get(level, {}) for level in _ALLOWANCES}
        return raw | {k: _ALLOWANCES[k] | own for k, own in tables.items() if isinstance(own, dict)}


class RoomBudget(Section):
    public: Level | None = None
    """The level for public threads there. Default: `budget.public`."""
    trusted: Level | None = None
    """The level for trusted threads there. Default: `budget.trusted`."""


class Skill(Section):
    brief: Annotated[str, Field(min_length=1, max_length=2000)]
    """Its instructions."""
    tools: list[str]
    """Its allowlist, from the tools that change nothing."""
    model: str | None = None
    """Another model on the same server. Default: `model.id`."""
    isolated: bool = False
    """Its work is to stay out of the lead's context, which is reason enough to split."""


BUNDLED_SKILLS = {
    "reader": Skill(
        brief="Read the files that you are given, and report what bears on the task.",
        tools=["find", "git", "grep", "ls", "read"],
    ),
    "evaluator": Skill(
        brief="Narrow the problem down by evaluating, and report what fails and what does not.",
        tools=["eval", "grep", "options", "read"],
    ),
}
