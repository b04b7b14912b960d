import asyncio
import heapq
import os
from pathlib import Path

from genie_agent.readers.files import fit
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.files import Files, Location, describe_inputs
from genie_agent.root.tools.tool import InTree, Tool
from genie_agent.root.worktrees.trees import Tree


class Arguments(InTree):
    path: str = "."


async def ls(caller: Caller, arguments: Arguments, *, files: Files) -> Outcome:
    tree, room = files.chosen_tree(caller, arguments.tree), files.room()
    async with files.located(caller, tree, arguments.path) as place:
        if not place.real.is_dir():
            raise ToolError(f"{arguments.path} is a file. Use read.")
        notes = "\n".join(_notes(files, caller, tree, place))[: room // 4]
        listed = await asyncio.to_thread(_list, place.real, room - len(notes.encode()))
    return Outcome(f"{listed or 'The folder is empty.'}\n{notes}".rstrip("\n"))


def _list(folder: Path, room: int) -> str:
    first = heapq.nsmallest(room, os.scandir(folder), key=lambda entry: entry.name)
    return fit(map(_describe, first), room, "use find")


def _describe(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} -> {os.readlink(entry)}"
    return entry.name + ("/" if entry.is_dir() else "")


def _notes(files: Files, caller: Caller, tree: Tree | None, place: Location) -> list[str]:
    notes: list[str] = []
    if tree and not place.prefix:
        if not place.path:
            with files.inputs(caller, tree.name) as inputs:
                notes += filter(None, [describe_inputs(inputs, place.top)])
        if tree.untracked:
            notes.append(
                f"Not tracked by git, so hidden from Nix: {', '.join(tree.untracked[:20])}"
            )
    return notes


TOOL = Tool(
    "ls",
    "List a folder.",
    Arguments,
    ls,
    progress="Listing files",
    changes_nothing=True,
    for_experts=True,
)
