from pydantic import BaseModel, Field

from genie_agent.root import staffing
from genie_agent.root.toolkit import Outcome, Tool, ToolContext, ToolError


class Arguments(BaseModel):
    parts: list[staffing.Proposal] = Field(min_length=1, max_length=8)
    main: str = Field(description="The name of the part that matters most")


async def split(context: ToolContext, arguments: Arguments) -> Outcome:
    if all(part.name != arguments.main for part in arguments.parts):
        raise ToolError("`main` must be the name of one of the parts.")
    in_order = sorted(arguments.parts, key=lambda part: part.name != arguments.main)
    parts, refusals = await staffing.staff(context, in_order)
    return Outcome("\n".join(refusals), parts=parts)


TOOL = Tool(
    "split",
    "Give two to four parts of the work to other agents, if the files cannot fit your context.",
    Arguments,
    split,
    progress="Dividing the work",
    available=staffing.may_split,
)
