import os
from typing import Literal

from pydantic import Field

from genie_agent.core.redactor import Redactor
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.files import Files
from genie_agent.root.tools.tool import InTree, Tool
from genie_agent.root.worktrees.repositories import Repositories

_PLAIN_DIFFS = ("--no-ext-diff", "--no-textconv", "--full-index")


class Arguments(InTree):
    command: Literal["log", "show", "diff", "blame", "grep"]
    # It cannot begin with a dash, so it is never an option.
    revision: str = Field("", max_length=200, pattern=r"^([\w@][\w./~^@:-]*)?$")
    path: str = Field("", max_length=500)
    pattern: str = Field("", max_length=500, description="For grep")


async def git(
    caller: Caller,
    arguments: Arguments,
    *,
    files: Files,
    repositories: Repositories,
    redactor: Redactor,
) -> Outcome:
    tree = files.tree(caller, arguments.tree)
    if arguments.command == "diff" and not arguments.revision:
        return Outcome(await files.patch(caller, tree) or "You have changed nothing.")
    if not (tree.url and tree.revision):
        raise ToolError("Only a clone has a history.")
    if "\0" in arguments.path + arguments.pattern:
        raise ToolError("That is not a valid path or pattern.")
    # The mirror serves every thread, so its own HEAD means nothing.
    revision = (arguments.revision or "HEAD").replace("HEAD", tree.revision)
    command = {
        "log": ["log", "--max-count=30", "--date=short", "--format=%h %ad %s", revision],
        "show": ["show", *_PLAIN_DIFFS, "--format=%H %ad%n%B", revision],
        "diff": ["diff", *_PLAIN_DIFFS, revision, *([] if ".." in revision else [tree.revision])],
        "blame": ["blame", "-s", "--no-textconv", revision],
        "grep": ["grep", "-znIE", "--no-textconv", "-e", arguments.pattern, revision],
    }[arguments.command]
    paths = [os.path.normpath(arguments.path)] if arguments.path else []
    if arguments.command == "blame" and not paths:
        raise ToolError("blame needs a path.")
    room = files.room()
    command += ["--", *paths]
    output = await repositories.read(tree.url, command, redactor, room, caller.history.sender)
    return Outcome(output or "Nothing was found.")


TOOL = Tool(
    "git",
    "Read git history. A bare diff shows your edits.",
    Arguments,
    git,
    progress="Reading the history",
    needs_jail=True,
    changes_nothing=True,
)
