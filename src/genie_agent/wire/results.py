"""What models and evaluations produce. Each shape has a schema file of its own."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, RootModel

from genie_agent.wire.envelope import Body, Shape

LimitHit = Literal["oom", "timeout", "egress", "unknown"]


class Citation(Shape):
    source: str = Field(description="A file, a note's source, or eval")
    quote: str = Field(description="Exact words from it")


class Draft(Shape):
    answer: str = Field(min_length=1, description="Markdown for the asker")
    confidence: float = Field(ge=0, le=1)
    gaps: list[str] = Field(description="What you could not check")
    escalate_forced: bool = Field(description="True if this needs an expert")
    evidence: list[Citation] = Field(default_factory=list)


class Allow(Shape):
    verdict: Literal["allow"]


class Rewrite(Shape):
    verdict: Literal["rewrite"]
    cleaned_text: Annotated[str, Field(min_length=1)]


class Reject(Shape):
    verdict: Literal["reject"]
    reason: str


class Pass(Shape):
    verdict: Literal["pass"]


class Block(Shape):
    verdict: Literal["block"]
    reason: str


class Supported(Shape):
    verdict: Literal["supported"]


class Unsupported(Shape):
    verdict: Literal["unsupported"]
    reason: str


class Unrelated(Shape):
    verdict: Literal["unrelated"]


class Verification(RootModel[Supported | Unsupported | Unrelated]):
    model_config = ConfigDict(defer_build=True, cache_strings="keys")


class VerdictIn(RootModel[Allow | Rewrite | Reject]):
    model_config = ConfigDict(defer_build=True, cache_strings="keys")


class VerdictOut(RootModel[Pass | Block]):
    model_config = ConfigDict(defer_build=True, cache_strings="keys")


class EvalResult(Body):
    kind = "eval_result"
    exit: int
    stdout_tail: str
    stderr_tail: str
    limit_hit: LimitHit | None
