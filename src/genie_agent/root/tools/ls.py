import os
from collections.abc import Iterator

from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext, ToolError


class Arguments(InTree):
    path: str = "."


async def ls(context: ToolContext, arguments: Arguments) -> Outcome:
    folder = context.browser(arguments.tree).existing(arguments.path)
    if not folder.is_dir():
        raise ToolError(f"{arguments.path} is a file. Use read.")
    untracked = context.tree(arguments.tree).untracked[:20]

    def entries() -> Iterator[str]:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_symlink():
                yield f"{entry.name} -> {os.readlink(entry)}"
            else:
                yield entry.name + ("/" if entry.is_dir() else "")
        if untracked:
            yield f"Not tracked by git, so hidden from Nix: {', '.join(untracked)}"

    return await context.listing(entries(), "The folder is empty.", "use find")


TOOL = Tool("ls", "List a folder of the asker's files.", Arguments, ls, progress="Listing files")
