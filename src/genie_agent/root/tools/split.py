from pydantic import BaseModel, Field

from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.staffing import Proposal, Staffing, may_split
from genie_agent.root.tools.tool import Tool


class Arguments(BaseModel):
    parts: list[Proposal] = Field(min_length=1, max_length=8)
    main: str = Field(description="The name of the part that matters most")


async def split(caller: Caller, arguments: Arguments, *, staffing: Staffing) -> Outcome:
    if all(part.name != arguments.main for part in arguments.parts):
        raise ToolError("`main` must be the name of one of the parts.")
    in_order = sorted(arguments.parts, key=lambda part: part.name != arguments.main)
    staff, refusals = await staffing.staff(caller, in_order)
    return Outcome("\n".join(refusals), sub_agents=staff)


TOOL = Tool(
    "split",
    "Give 2-4 parts to other agents, if the files exceed your context.",
    Arguments,
    split,
    progress="Dividing the work",
    available=may_split,
    result_by="model",
)
