import asyncio
import os

from pydantic import Field

from genie_agent.readers import judging
from genie_agent.root.access import rule_fixes
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.files import Files
from genie_agent.root.access.patch_check import PatchCheck
from genie_agent.root.tools.tool import InTree, Tool
from genie_agent.root.worktrees.trees import Tree


class Arguments(InTree):
    path: str
    old: str = Field(min_length=1, description="Exact text that occurs once")
    new: str


async def edit(
    caller: Caller, arguments: Arguments, *, files: Files, patch_check: PatchCheck
) -> Outcome:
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
    if tree and rule_fixes.found_by_rules(caller.history):
        text = await _with_rules_overruled(caller, files, tree, arguments.path, text, old)
    if (count := text.count(old)) != 1:
        raise ToolError(
            f"`old` occurs {count} times. Give text that occurs once, without line numbers."
        )
    written = await files.write(caller, arguments.tree, arguments.path, text.replace(old, new))
    return await patch_check.with_evaluation(caller, files.tree(caller, arguments.tree), written)


async def _with_rules_overruled(
    caller: Caller, files: Files, tree: Tree, path: str, text: str, old: str
) -> str:
    """A model that quotes the asker's own line is writing its own fix for it."""
    thread, sender = caller.history.thread_id, caller.history.sender
    changes = await asyncio.to_thread(files.store.changes, thread, tree)
    original = changes.get(os.path.normpath(path), (None,))[0] or ""
    is_fresh = rule_fixes.is_the_rules_own(caller.history, tree)
    if original.count(old) != 1 or not (is_fresh or old not in text):
        return text
    return await files.readers.run(
        judging.taken_back, original, text, old, doing="Comparing the files", sender=sender
    )


TOOL = Tool(
    "edit",
    "Replace text in your copy of a file, and evaluate.",
    Arguments,
    edit,
    progress="Patching",
)
