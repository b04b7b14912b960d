from pydantic import Field

from genie_agent.readers.files import find as find_files
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.access.files import Files
from genie_agent.root.tools.tool import InTree, Tool


class Arguments(InTree):
    pattern: str = Field(max_length=200, description="A glob")
    path: str = "."


async def find(caller: Caller, arguments: Arguments, *, files: Files) -> Outcome:
    tree, room = files.chosen_tree(caller, arguments.tree), files.room()
    async with files.located(caller, tree, arguments.path) as place:
        where = (place.top, place.path, arguments.pattern, place.prefix, room)
        found = await files.in_child(caller, "That search", find_files, *where)
    return Outcome(found or "No file matches.")


TOOL = Tool(
    "find",
    "Find files.",
    Arguments,
    find,
    progress="Finding files",
    changes_nothing=True,
    for_experts=True,
)
