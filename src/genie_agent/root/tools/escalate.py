from pydantic import BaseModel

from genie_agent.root.toolkit import Outcome, Tool, ToolContext


class Arguments(BaseModel):
    pass


async def escalate(_context: ToolContext, _arguments: Arguments) -> Outcome:
    """The step itself is the request. Root builds the package, and chooses where it goes."""
    return Outcome("The expert will review this after your reply. Reply now with what you have.")


TOOL = Tool(
    "escalate",
    "Have the expert review this question after your reply.",
    Arguments,
    escalate,
    progress="Thinking",
    available=lambda context: context.history.thread.expert_tier in context.parts.dispatchers,
)
