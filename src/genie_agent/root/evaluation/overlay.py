"""Files laid over a worktree for one evaluation. They are in no worktree, and so in no diff."""

import asyncio
import contextlib
import os
import posixpath
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from genie_agent.core import nix_files
from genie_agent.core.clues import Clues
from genie_agent.daemon.folders import remove
from genie_agent.root.evaluation import commands
from genie_agent.root.evaluation.query import Query
from genie_agent.root.worktrees.browse import BadPath, confine
from genie_agent.root.worktrees.trees import Tree, linked_copy, new_folder_name

SUPPLIES = ("root file system", "boot loader", "state version", "user")

_LARGEST_READ = 1024 * 1024
_STAND_INS = {
    "package": '{ stdenv, ... }: stdenv.mkDerivation { name = "stand-in"; }',
    "overlay": "final: prev: { }",
}


def text_of(top: Path, name: str) -> str | None:
    """None for what is no file of the tree, or too large to be written by hand."""
    with contextlib.suppress(BadPath, OSError):
        if (file := confine(top, name)).is_file() and file.stat().st_size <= _LARGEST_READ:
            return file.read_bytes().decode(errors="replace")
    return None


def pasted_texts(top: Path) -> dict[str, str]:
    names = (str(file.relative_to(top)) for file in sorted(top.rglob("*.nix")))
    return {name: text for name in names if (text := text_of(top, name)) is not None}


def completions(tree: Tree, top: Path, query: Query, clues: Clues) -> dict[str, str]:
    """What makes a pasted tree whole: the rest of its partial files, and those never sent."""
    overlay: dict[str, str] = {}
    for name, text in pasted_texts(top).items():
        roles = (query.called_as,) if name == query.file else nix_files.roles(name, text, clues)
        if name != "flake.nix" and roles:
            whole = nix_files.completed(name, text, roles[0], clues)
            overlay |= {name: whole} if whole != text else {}
    module = f"{{ imports = [ {stand_in_module(query, clues, list(SUPPLIES))} ]; }}"
    stand_ins = _STAND_INS | {"module": module, "function": f"_: {module}"}
    for name, use in tree.stand_ins.items():
        if not os.path.lexists(top / name) or name.startswith("../"):
            overlay[name] = stand_ins.get(use, "{}" if name.endswith(".json") else "")
    return overlay


def stand_in_module(query: Query, clues: Clues, supplied: list[str], text: str = "") -> str:
    return commands.called(
        "stand_in",
        system=query.system or commands.HOST_SYSTEM,
        supplied=[each for each in supplied if each not in clues.complaints],
        users=nix_files.users_of_no_kind(text),
    )


def depth_of(files: Mapping[str, str]) -> str:
    """The folder in which the worktree must lie, so that no file is outside the whole."""
    return "/".join(["_"] * max((name.count("../") for name in files), default=0))


@contextlib.asynccontextmanager
async def laid_over(top: Path, files: Mapping[str, str]) -> AsyncIterator[Path]:
    if not files:
        yield top
        return
    copy, lowered = (top.with_name(new_folder_name()) for _ in range(2))

    def lay() -> None:
        if depth := depth_of(files):
            linked_copy(top, lowered / depth, {})
        placed = {posixpath.normpath(f"{depth or '.'}/{n}"): t.encode() for n, t in files.items()}
        linked_copy(lowered if depth else top, copy, placed)

    try:
        await asyncio.to_thread(lay)
        yield copy
    finally:
        for folder in (copy, lowered):
            await asyncio.to_thread(remove, folder)
