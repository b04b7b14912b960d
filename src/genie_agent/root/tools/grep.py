from pydantic import Field

from genie_agent.core.redactor import Redactor
from genie_agent.readers import search
from genie_agent.readers.runner import Program
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.access.files import Files
from genie_agent.root.tools.tool import InTree, Tool


class Arguments(InTree):
    pattern: str = Field(max_length=500, description="A regex")
    path: str = "."


async def grep(
    caller: Caller, arguments: Arguments, *, files: Files, redactor: Redactor
) -> Outcome:
    tree, pattern = files.chosen_tree(caller, arguments.tree), arguments.pattern
    async with files.located(caller, tree, arguments.path) as place:
        found = await files.in_child(
            caller,
            "That search",
            search.grep,
            *(place.top, place.path, Program("rg"), redactor),
            *(pattern.replace("\0", r"\x00"), place.prefix, files.room()),
        )
    return Outcome(found or "No line matches.")


TOOL = Tool(
    "grep",
    "Search files or an input.",
    Arguments,
    grep,
    progress="Searching the files",
    changes_nothing=True,
    for_experts=True,
)
