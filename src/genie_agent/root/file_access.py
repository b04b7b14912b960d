"""Finds a path that a model gives, in the asker's files or in an input, and reads it there."""

import asyncio
import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from genie_agent.config.values import MIB
from genie_agent.core.errors import Refused
from genie_agent.readers import files
from genie_agent.readers.runner import Bounds
from genie_agent.root.browse import BadPath, confine
from genie_agent.root.toolkit import ToolContext
from genie_agent.root.trees import Tree

# Before a path, it means an input even where the asker's files have that path too.
INPUT = "input:"
_LINE = re.compile(r":(\d{1,9})(?:[:-]\d{1,9})?:?$")


@dataclass(frozen=True)
class Place:
    top: Path
    # From the top, with links resolved. The top itself is "".
    path: str
    # Makes a path from the top one that leads here again. It is "" in the asker's files.
    prefix: str = ""
    line: int | None = None

    @property
    def real(self) -> Path:
        return self.top / self.path


def chosen_tree(context: ToolContext, name: str) -> Tree | None:
    """A thread without files still has the default inputs."""
    return context.tree(name) if context.trees() else None


def room(context: ToolContext) -> int:
    return context.parts.config.limits.tool_output_size - 200


def bounds(context: ToolContext) -> Bounds:
    return Bounds(30, max(512 * MIB, 8 * context.parts.config.limits.worktree_size))


@contextlib.contextmanager
def located(context: ToolContext, tree: Tree | None, path: str) -> Iterator[Place]:
    """Takes `path`, or `path:line` as a trace has it. The asker's own comes first."""
    top = context.parts.trees.path(context.history.thread_id, tree) if tree else None
    spellings: dict[str, int | None] = {path: None}
    if line := _LINE.search(path[-30:]):
        spellings[path.removesuffix(line[0])] = int(line[1])
    for spelling, number in spellings.items():
        if top and not path.startswith(INPUT) and (inside := _inside(top, spelling)) is not None:
            yield Place(top, inside, line=number)
            return
    with context.inputs(tree.name if tree else "") as inputs:
        for spelling, number in spellings.items():
            name, rest = _in_input(spelling, inputs)
            if name and (inside := _inside(inputs[name], rest, f"the input {name}")) is not None:
                shadowed = top and os.path.lexists(top / name)
                yield Place(inputs[name], inside, f"{INPUT * bool(shadowed)}{name}/", number)
                return
        if name:
            raise BadPath(f"{path} does not exist in the input {name}, or in the asker's files.")
        where = f"{path} does not exist in the worktree." if top else "This thread has no files."
        raise BadPath(f"{where} {describe_inputs(inputs, top)}".strip())


def describe_inputs(inputs: Mapping[str, Path], top: Path | None) -> str:
    names = [f"{INPUT * bool(top and os.path.lexists(top / name))}{name}/" for name in inputs]
    more = f" and {len(names) - 40} more" if names[40:] else ""
    return f"Inputs, read-only: {', '.join(names[:40])}{more}" if names else ""


def refuse_input(context: ToolContext, tree: Tree | None, path: str) -> None:
    """For a path that is about to be written, and need not exist yet."""
    top = context.parts.trees.path(context.history.thread_id, tree) if tree else None
    if top and _inside(top, path) is not None:
        return
    with context.inputs(tree.name if tree else "") as inputs:
        name, rest = _in_input(path, inputs)
        may_be_own = top and os.path.lexists(top / name) and not path.startswith(INPUT)
        if name and (not may_be_own or _inside(inputs[name], rest) is not None):
            raise BadPath(
                f"{path} is in the input {name}, which is read-only. Change the asker's own files; "
                "begin with ./ to make a new one of that name."
            )


async def read(
    context: ToolContext, place: Place, reader: Callable[..., str], *arguments: object
) -> str:
    """Calls `reader(top, path, redactor, *arguments)` on a file."""
    if not place.real.is_file():
        raise BadPath(f"{place.prefix}{place.path or '.'} is a folder. Use ls.")
    arguments = (place.path, context.parts.redactor, *arguments)
    try:
        # The work is linear, and on a small file less than that of starting a child.
        if place.real.stat().st_size <= files.WHOLE_EXCERPT:
            return await asyncio.to_thread(reader, str(place.top), *arguments)
        return await in_child(context, "Reading the file", reader, place.top, *arguments)
    except Refused as refusal:
        raise BadPath(str(refusal)) from None


async def in_child(
    context: ToolContext, doing: str, reader: Callable[..., str], *arguments: object
) -> str:
    return await context.parts.readers.run(
        reader, *arguments, doing=doing, sender=context.history.sender, bounds=bounds(context)
    )


async def excerpt(context: ToolContext, tree: Tree | None, path: str, quote: str = "") -> str:
    """A small file whole, or else the part around `quote`. Raises BadPath."""
    with located(context, tree, path) as place:
        return await read(context, place, files.excerpt, quote)


def _in_input(path: str, inputs: Mapping[str, Path]) -> tuple[str, str]:
    name, _, rest = path.removeprefix(INPUT).partition("/")
    return (name, rest.lstrip("/")) if name in inputs else ("", path)


def _inside(top: Path, path: str, called: str = "the worktree") -> str | None:
    real = confine(top, path, called)
    return str(real)[len(str(top.resolve())) + 1 :] if os.path.exists(real) else None
