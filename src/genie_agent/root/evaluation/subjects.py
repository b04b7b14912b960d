"""Chooses what to evaluate in a worktree: its flake, or a file in its likely role."""

import os
import posixpath
from dataclasses import replace
from pathlib import Path

from genie_agent.core import nix_files
from genie_agent.core.clues import Clues
from genie_agent.core.errors import Refused
from genie_agent.core.text import code_span
from genie_agent.root.evaluation.overlay import pasted_texts, text_of
from genie_agent.root.evaluation.query import Query
from genie_agent.root.worktrees.trees import Tree

# One subject: the ways to read it, the likeliest first.
Readings = list[Query]

NOTHING = "These files hold no whole flake, and no module, package or shell."

_MOST_SUBJECTS = 3
_USUAL_NAMES = (*nix_files.ROLE_BY_NAME, "default.nix", "package.nix")
_TOPIC_OF_NAME = {"home.nix": "home", "shell.nix": "shell", "default.nix": "package"}


def subjects(tree: Tree, top: Path, query: Query, clues: Clues) -> list[Readings]:
    """The likeliest first. Raises Refused if there is none."""
    if query.expression or query.check or query.called_as:
        return [[query]]
    named = query.file or ("" if tree.pasted else tree.entry)
    has_flake = os.path.lexists(top / tree.subfolder / "flake.nix")
    if has_flake and not named and not query.attribute and clues.classic_file:
        named = posixpath.join(tree.subfolder, clues.classic_file)
        named = named if text_of(top, named) else ""
    if named and posixpath.basename(named) != "flake.nix":
        return [
            _readings(top, named, query, clues) or [replace(query, file=named, called_as="value")]
        ]
    found = [[query]] if has_flake else []
    if tree.pasted and not (has_flake and query.attribute):
        files = _loose_files(tree, top)
    else:
        files = [] if has_flake else _usual_files(tree, top, clues)
    found += filter(None, (_readings(top, name, query, clues) for name in files))
    if not found:
        untracked = "flake.nix" in tree.untracked
        remedy = "Git does not track flake.nix, so Nix cannot see it. Run `git add flake.nix`."
        raise Refused("invalid", remedy if untracked else NOTHING)
    return found[:_MOST_SUBJECTS]


def _readings(top: Path, name: str, query: Query, clues: Clues) -> Readings:
    if (text := text_of(top, name)) is None:
        raise Refused("invalid", f"{code_span(name)} is not a Nix file of at most 1 MiB.")
    roles = nix_files.roles(name, text, clues)
    return [replace(query, file=name, called_as=role) for role in roles]


def _loose_files(tree: Tree, top: Path) -> list[str]:
    """Those that no other refers to. The newest comes first."""
    texts = pasted_texts(top)
    used = {path for name in texts for path, _ in nix_files.references(name, texts[name])}
    used |= {f"{path}/default.nix" for path in used} | {"flake.nix"}
    return sorted(texts.keys() - used, key=lambda name: (name != tree.entry, name))


def _usual_files(tree: Tree, top: Path, clues: Clues) -> list[str]:
    """People keep these at the top, or in a folder for each host."""
    start = top / tree.subfolder
    files = sorted(start.glob("*.nix"))
    wanted = {*_USUAL_NAMES, *clues.files}
    if not (usual := [file for file in files if file.name in wanted]):
        folders = ("*/", "*/*/", "*/.config/*/")
        deeper = (f"{folder}{name}" for folder in folders for name in _USUAL_NAMES[:3])
        usual = [file for pattern in deeper for file in sorted(start.glob(pattern))]
    names = [str(file.relative_to(top)) for file in usual or (files if len(files) == 1 else [])]

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        base = posixpath.basename(name)
        topic = _TOPIC_OF_NAME.get(base, "nixos")
        is_named = base == clues.classic_file or (base in clues.files and base in _USUAL_NAMES)
        order = _USUAL_NAMES.index(base) if base in _USUAL_NAMES else len(_USUAL_NAMES)
        in_named_folder = not set(name.split("/")[:-1]).isdisjoint(clues.words)
        return not is_named, not in_named_folder, topic not in clues.topics[:1], order

    texts = {name: text for name in names[:50] if (text := text_of(top, name)) is not None}
    used = {path for name in texts for path, _ in nix_files.references(name, texts[name])}
    return sorted(texts.keys() - used or texts, key=lambda name: (rank(name), name))
