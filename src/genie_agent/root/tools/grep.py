from pydantic import Field

from genie_agent.readers import search
from genie_agent.readers.runner import Program
from genie_agent.root import file_access
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext


class Arguments(InTree):
    pattern: str = Field(max_length=500, description="A regular expression")
    path: str = "."


async def grep(context: ToolContext, arguments: Arguments) -> Outcome:
    tree, pattern = file_access.chosen_tree(context, arguments.tree), arguments.pattern
    with file_access.located(context, tree, arguments.path) as place:
        found = await file_access.in_child(
            context,
            "That search",
            search.grep,
            *(place.top, place.path, Program("rg"), context.parts.redactor),
            *(pattern.replace("\0", r"\x00"), place.prefix, file_access.room(context)),
        )
    return Outcome(found or "No line matches.")


TOOL = Tool(
    "grep", "Search the asker's files or an input.", Arguments, grep, progress="Searching the files"
)
