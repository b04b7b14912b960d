from typing import Literal

from pydantic import BaseModel, Field

from genie_agent.core.linear import run_linear
from genie_agent.core.text import printable, without_middle
from genie_agent.core.trust import lowest
from genie_agent.root.ledger.events import RoomTextRead
from genie_agent.root.toolkit import Outcome, Tool, ToolContext, ToolError
from genie_agent.wire.matrix import ReadRoom, RoomLines

_RECENT = 20


class Arguments(BaseModel):
    what: Literal["recent", "event", "thread"] = "recent"
    event: str = Field("", max_length=255, description="The event's id, or the thread's first")


async def room_context(context: ToolContext, arguments: Arguments) -> Outcome:
    parts, thread = context.parts, context.history.thread
    limits, event = parts.config.limits, arguments.event or thread.anchor
    most = _RECENT if arguments.what == "recent" else limits.context_lines
    room, reader = thread.room or "", context.history.sender
    request = ReadRoom(room=room, reader=reader, what=arguments.what, event=event, limit=most)
    lines = (await parts.rooms.ask(request, RoomLines)).lines
    lines = [line for line in lines if not parts.config.profile(line.sender).blocked]
    if not lines:
        raise ToolError("There is no such message in this room.")
    # If this lowers the tier, the turn starts again without what a public thread may not see.
    tier = lowest(*(parts.config.profile(line.sender).tier for line in lines))
    sources = [event for line in lines for event in (line.event, line.edit) if event]
    context.history.enter(RoomTextRead(tier, sources))
    text = "\n".join(f"[{line.event}] {line.sender}: {line.text}" for line in lines)
    clean = await run_linear(len(text), lambda: parts.redactor.redact(printable(text)))
    return await context.screened(without_middle(clean, limits.tool_output_size))


TOOL = Tool(
    "room_context",
    "Read this room's recent messages, one message, or a thread.",
    Arguments,
    room_context,
    progress="Reading the room",
    available=lambda context: context.history.thread.channel == "matrix",
)
