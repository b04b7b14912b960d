from pydantic import Field

from genie_agent.readers import files
from genie_agent.root import file_access
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext


class Arguments(InTree):
    pattern: str = Field(max_length=200, description="A glob, such as *.nix")
    path: str = "."


async def find(context: ToolContext, arguments: Arguments) -> Outcome:
    tree, room = file_access.chosen_tree(context, arguments.tree), file_access.room(context)
    with file_access.located(context, tree, arguments.path) as place:
        where = (place.top, place.path, arguments.pattern, place.prefix, room)
        found = await file_access.in_child(context, "That search", files.find, *where)
    return Outcome(found or "No file matches.")


TOOL = Tool("find", "Find files by name.", Arguments, find, progress="Finding files")
