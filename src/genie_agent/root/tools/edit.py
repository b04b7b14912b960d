import asyncio

from pydantic import Field

from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.files import Files
from genie_agent.root.tools.tool import InTree, Tool


class Arguments(InTree):
    path: str
    old: str = Field(min_length=1, description="Exact text that occurs once")
    new: str


async def edit(caller: Caller, arguments: Arguments, *, files: Files) -> Outcome:
    tree = files.chosen_tree(caller, arguments.tree)
    files.refuse_input(caller, tree, arguments.path)
    browser = files.browser(caller, arguments.tree)
    # It words what is wrong with a missing, large or binary file.
    await asyncio.to_thread(browser.text, arguments.path)
    try:
        text = browser.existing(arguments.path).read_bytes().decode()
    except UnicodeDecodeError:
        raise ToolError("That file is not UTF-8, so editing would damage it.") from None
    old, new = arguments.old, arguments.new
    if "\r\n" in text:  # `read` shows such a file with plain line ends.
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    if (count := text.count(old)) != 1:
        raise ToolError(
            f"`old` occurs {count} times. Give text that occurs once, without line numbers."
        )
    return await files.write(caller, arguments.tree, arguments.path, text.replace(old, new))


TOOL = Tool(
    "edit",
    "Replace text in your copy of a file.",
    Arguments,
    edit,
    progress="Patching",
)
