"""Between root and a worker. No request can name a thread: the connection does that."""

from typing import Any, Literal

from pydantic import Field

from genie_agent.wire.envelope import Body, Shape


class Said(Shape):
    type: Literal["said"] = "said"
    sender: str
    text: str
    # Said in the thread, but not to Genie.
    aside: bool = False


class Step(Shape):
    type: Literal["step"] = "step"
    tool: str
    arguments: dict[str, Any]
    result: str
    # Root took this step itself, before the model was called.
    by_root: bool


class Answered(Shape):
    type: Literal["answered"] = "answered"
    draft: dict[str, Any]


Entry = Said | Step | Answered


class NextAssignment(Body):
    kind = "next_assignment"


class Assignment(Body):
    kind = "assignment"
    agent: int = Field(description="0 for the lead; else it names one of this thread's parts")
    instructions: str
    tools: list[str]
    transcript: list[Entry]


class FunctionCall(Shape):
    name: str
    arguments: str


class ToolCall(Shape):
    id: str
    type: Literal["function"]
    function: FunctionCall


class ChatMessage(Shape):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class Complete(Body):
    kind = "complete"
    agent: int = 0
    messages: list[ChatMessage]
    # Constrain the output to the draft schema, instead of letting the model call tools.
    as_draft: bool


class Completion(Body):
    kind = "completion"
    content: str
    calls: list[FunctionCall]
    cut_off: bool


class UseTool(Body):
    kind = "use_tool"
    agent: int = 0
    name: str
    arguments: dict[str, Any]


class ToolUsed(Body):
    kind = "tool_used"
    # None once `reply` has accepted a draft, which ends the assignment.
    step: Step | None


class GiveUp(Body):
    kind = "give_up"
    agent: int = 0
