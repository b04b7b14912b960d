from typing import Literal

from pydantic import BaseModel, Field

from genie_agent.core.linear import run_linear
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable, without_middle
from genie_agent.core.trust import lowest
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.outside import OutsideText
from genie_agent.root.intake.channel import Channels
from genie_agent.root.ledger.events import RoomTextRead
from genie_agent.root.policy.settings import Settings
from genie_agent.root.tools.tool import Tool


class Arguments(BaseModel):
    what: Literal["recent", "event", "thread"] = "recent"
    event: str = Field("", max_length=255, description="The event's id, or the thread's first")


async def room_context(
    caller: Caller,
    arguments: Arguments,
    *,
    settings: Settings,
    outside: OutsideText,
    channels: Channels,
    redactor: Redactor,
) -> Outcome:
    thread, limits = caller.history.thread, settings.config.limits
    channel = channels[thread.channel]
    lines = await channel.read(caller.history, arguments.what, arguments.event or thread.anchor)
    lines = [line for line in lines if not settings.config.profile(line.sender).blocked]
    if not lines:
        raise ToolError("There is no such message in this room.")
    # If this lowers the tier, the turn starts again without what a public thread may not see.
    tier = lowest(*(settings.config.profile(line.sender).tier for line in lines))
    sources = [
        event
        for line in lines
        for event in (line.room_event, line.place and line.place.edit)
        if event
    ]
    caller.history.enter(RoomTextRead(tier, sources))
    text = "\n".join(f"[{line.room_event}] {line.sender}: {line.text}" for line in lines)
    clean = await run_linear(len(text), lambda: redactor.redact(printable(text)))
    return await outside.screened(caller, without_middle(clean, limits.tool_output_size))


TOOL = Tool(
    "room_context",
    "Read this room's messages.",
    Arguments,
    room_context,
    progress="Reading the room",
    available=lambda caller, _: caller.history.thread.room is not None,
)
