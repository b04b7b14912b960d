from pydantic import Field

from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext


class Arguments(InTree):
    pattern: str = Field(max_length=200, description="A glob, such as *.nix")
    path: str = "."


async def find(context: ToolContext, arguments: Arguments) -> Outcome:
    files = context.browser(arguments.tree).files(arguments.path, arguments.pattern)
    return await context.listing(files, "No file matches.", "narrow the pattern")


TOOL = Tool("find", "Find the asker's files by name.", Arguments, find, progress="Finding files")
