import asyncio
import heapq
import os
from pathlib import Path

from genie_agent.readers.files import fit
from genie_agent.root import file_access
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext, ToolError
from genie_agent.root.trees import Tree


class Arguments(InTree):
    path: str = "."


async def ls(context: ToolContext, arguments: Arguments) -> Outcome:
    tree, room = file_access.chosen_tree(context, arguments.tree), file_access.room(context)
    with file_access.located(context, tree, arguments.path) as place:
        if not place.real.is_dir():
            raise ToolError(f"{arguments.path} is a file. Use read.")
        notes = "\n".join(_notes(context, tree, place))[: room // 4]
        listed = await asyncio.to_thread(_list, place.real, room - len(notes.encode()))
    return Outcome(f"{listed or 'The folder is empty.'}\n{notes}".rstrip("\n"))


def _list(folder: Path, room: int) -> str:
    first = heapq.nsmallest(room, os.scandir(folder), key=lambda entry: entry.name)
    return fit(map(_describe, first), room, "use find")


def _describe(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} -> {os.readlink(entry)}"
    return entry.name + ("/" if entry.is_dir() else "")


def _notes(context: ToolContext, tree: Tree | None, place: file_access.Place) -> list[str]:
    notes: list[str] = []
    if tree and not place.prefix:
        if not place.path:
            with context.inputs(tree.name) as inputs:
                notes += filter(None, [file_access.describe_inputs(inputs, place.top)])
        if tree.untracked:
            notes.append(
                f"Not tracked by git, so hidden from Nix: {', '.join(tree.untracked[:20])}"
            )
    return notes


TOOL = Tool("ls", "List a folder.", Arguments, ls, progress="Listing files")
