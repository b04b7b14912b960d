from pydantic import Field

from genie_agent.readers.files import numbered
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.access.files import Files
from genie_agent.root.tools.tool import InTree, Tool

_LINES_BEFORE = 10


class Arguments(InTree):
    path: str
    first_line: int = Field(1, description="Negative: from the end")


async def read(caller: Caller, arguments: Arguments, *, files: Files) -> Outcome:
    tree, first = files.chosen_tree(caller, arguments.tree), arguments.first_line
    async with files.located(caller, tree, arguments.path) as place:
        if tree and not place.prefix and place.path in tree.stood_in:
            return Outcome("That is a large binary file. A few bytes stand in for it here.")
        if place.line and first == 1:
            first = max(place.line - _LINES_BEFORE, 1)
        room = files.room()
        text = await files.read(caller, place, numbered, first, room)
    return Outcome(text or "The file ends before that.")


TOOL = Tool(
    "read",
    "Read an asker's or input's file.",
    Arguments,
    read,
    progress="Reading a file",
    changes_nothing=True,
    for_experts=True,
)
