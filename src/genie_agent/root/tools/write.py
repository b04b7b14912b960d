from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.access.files import Files
from genie_agent.root.tools.tool import InTree, Tool


class Arguments(InTree):
    path: str
    text: str


async def write(caller: Caller, arguments: Arguments, *, files: Files) -> Outcome:
    tree = files.chosen_tree(caller, arguments.tree)
    files.refuse_input(caller, tree, arguments.path)
    return await files.write(caller, arguments.tree, arguments.path, arguments.text)


TOOL = Tool(
    "write",
    "Write a whole file in your copy.",
    Arguments,
    write,
    progress="Patching",
    is_idempotent=True,
)
