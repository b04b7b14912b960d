from pydantic import BaseModel

from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.tools.tool import Tool


class Arguments(BaseModel):
    pass


async def escalate(_caller: Caller, _arguments: Arguments) -> Outcome:
    """The step itself is the request. Root builds the package, and chooses where it goes."""
    return Outcome("The expert will review this after your reply. Reply now with what you have.")


TOOL = Tool(
    "escalate",
    "Have the expert review your reply.",
    Arguments,
    escalate,
    progress="Thinking",
    available=lambda caller, config: caller.history.thread.expert_tier in config.experts.by_tier,
    shown_to_experts=False,
)
