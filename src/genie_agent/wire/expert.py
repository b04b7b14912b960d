"""Between root and a dispatcher. The socket says which tier it is, so no message does."""

from typing import Any, Literal

from pydantic import Field

from genie_agent.wire.envelope import Body, Name, Shape
from genie_agent.wire.files import File
from genie_agent.wire.operator import ThreadId

# From root to the dispatcher.


class Escalate(Body):
    """Answered with `done` once journalled. Exactly one `expert_reply` follows for its key."""

    kind = "escalate"
    keyed = True
    thread: ThreadId
    text: str = Field(description="The package, as Markdown. It is the conversation's next message")
    files: list[File] | None = Field(description="The expert's new worktree; null keeps its own")
    deadline: float = Field(description="Seconds since the epoch. A later reply is discarded")


class Forget(Body):
    """Ends the thread's conversation and erases all of it. Its open keys get no reply."""

    kind = "forget"
    thread: ThreadId


class Watch(Body):
    """Returns once the conversation has lines after `after`, or at once if it is not working."""

    kind = "watch"
    thread: ThreadId
    after: int


class Watched(Body):
    kind = "watched"
    lines: list[str] = Field(description="What the expert said and which tools it used, redacted")
    next: int
    working: bool


class ReadExpertHealth(Body):
    kind = "read_expert_health"


class ExpertHealth(Body):
    kind = "expert_health"
    conversations: int
    running: int
    unavailable_until: float | None


# From the dispatcher to root.


class Edit(Shape):
    """A file that the expert changed or made, against the worktree that it was given."""

    path: Name
    text: str


class ExpertReply(Body):
    """Its key is the escalation's. Answered with `done` once it is recorded."""

    kind = "expert_reply"
    keyed = True
    thread: ThreadId
    text: str | None = Field(description="Null if the expert is unavailable")
    problem: Literal["quota", "token", "deadline", "error"] | None = None
    edits: list[Edit] = Field(default_factory=list)


class ListExpertTools(Body):
    kind = "list_expert_tools"


class ExpertTool(Shape):
    name: Name
    description: str
    input_schema: dict[str, Any]


class ExpertTools(Body):
    kind = "expert_tools"
    tools: list[ExpertTool]


class UseExpertTool(Body):
    """The dispatcher, never the model, fills in `thread` and `escalation`."""

    kind = "use_expert_tool"
    thread: ThreadId
    escalation: Name
    name: Name
    arguments: dict[str, Any]
    edits: list[Edit]


class ExpertToolUsed(Body):
    kind = "expert_tool_used"
    text: str


class ArchiveTranscript(Body):
    """Answered with `done` once it is recorded; the dispatcher then removes the conversation."""

    kind = "archive_transcript"
    keyed = True
    thread: ThreadId
    transcript: str = Field(description="Redacted, and at most 4 MiB")
