from pydantic import Field

from genie_agent.readers import files
from genie_agent.root import file_access
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext

_LINES_BEFORE = 10


class Arguments(InTree):
    path: str
    first_line: int = Field(1, description="Negative counts from the end")


async def read(context: ToolContext, arguments: Arguments) -> Outcome:
    tree, first = file_access.chosen_tree(context, arguments.tree), arguments.first_line
    with file_access.located(context, tree, arguments.path) as place:
        if tree and not place.prefix and place.path in tree.stood_in:
            return Outcome("That is a large binary file. A few bytes stand in for it here.")
        if place.line and first == 1:
            first = max(place.line - _LINES_BEFORE, 1)
        room = file_access.room(context)
        text = await file_access.read(context, place, files.numbered, first, room)
    return Outcome(text or "The file ends before that.")


TOOL = Tool(
    "read", "Read a file of the asker's or of an input.", Arguments, read, progress="Reading a file"
)
