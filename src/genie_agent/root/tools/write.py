from genie_agent.root import file_access
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext


class Arguments(InTree):
    path: str
    text: str


async def write(context: ToolContext, arguments: Arguments) -> Outcome:
    tree = file_access.chosen_tree(context, arguments.tree)
    file_access.refuse_input(context, tree, arguments.path)
    return await context.write(arguments.tree, arguments.path, arguments.text)


TOOL = Tool("write", "Write a whole file in your copy.", Arguments, write, progress="Patching")
