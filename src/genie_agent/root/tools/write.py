from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.access.files import Files
from genie_agent.root.access.patch_check import PatchCheck
from genie_agent.root.tools.tool import InTree, Tool


class Arguments(InTree):
    path: str
    text: str


async def write(
    caller: Caller, arguments: Arguments, *, files: Files, patch_check: PatchCheck
) -> Outcome:
    tree = files.chosen_tree(caller, arguments.tree)
    files.refuse_input(caller, tree, arguments.path)
    written = await files.write(caller, arguments.tree, arguments.path, arguments.text)
    return await patch_check.with_evaluation(caller, files.tree(caller, arguments.tree), written)


TOOL = Tool(
    "write",
    "Write a whole file in your copy, and evaluate.",
    Arguments,
    write,
    progress="Patching",
    is_idempotent=True,
)
