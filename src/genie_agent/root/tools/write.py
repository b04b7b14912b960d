from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext


class Arguments(InTree):
    path: str
    text: str


async def write(context: ToolContext, arguments: Arguments) -> Outcome:
    return await context.write(arguments.tree, arguments.path, arguments.text)


TOOL = Tool("write", "Write a whole file in your copy.", Arguments, write, progress="Patching")
