"""Finds in nixpkgs' source the names that a channel's lists leave out.

The list of options has no renamed or removed ones, and that of packages has no aliases and nothing
that is not a derivation. Names that the source computes are not found.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import re2

from genie_agent.core.options import OptionPath
from genie_agent.root.knowledge.index import sources
from genie_agent.root.knowledge.index.sources import Details

_FILE_SIZE = 8 * 1024 * 1024
# Each with the set whose members it defines.
_PACKAGE_FILES = {
    "pkgs/top-level/all-packages.nix": (),
    "pkgs/top-level/aliases.nix": (),
    "pkgs/top-level/python-aliases.nix": ("python3Packages",),
    "pkgs/applications/editors/vim/plugins/aliases.nix": ("vimPlugins",),
}
_DEFINED = re2.compile(r'(?m)^  (?:  )?"?([\w+-]+)"? =\s*(throw\b)?')
_PATH = r'\[(?:\s*"[^"$]+")+\s*\]'
_MOVED = re2.compile(
    rf"mk(Renamed|Changed|Merged|Removed|Alias)OptionModule(?:MD|With)?\s*"
    rf"(?:\{{[^{{}}]*?from =\s*)?({_PATH}|\[(?:\s*{_PATH})+\s*\])(?:;\s*to =)?\s*({_PATH})?"
    r"""(?:"([^"]*)"|''((?s:.*?))'')?"""
)


def names(archive: Path, called: str) -> Iterator[tuple[OptionPath, Details | None]]:
    """Options with what is known of them, and packages with None."""
    with sources.reading(called):
        for name, size, stream in sources.files_in(archive):
            inner = name.partition("/")[2]
            is_module = inner.startswith("nixos/modules/") and inner.endswith(".nix")
            if size > _FILE_SIZE or not (is_module or inner in _PACKAGE_FILES):
                continue
            text = stream.read().decode(errors="replace")
            if is_module:
                yield from _old_options(text, inner)
            else:
                working = (name for name, throws in _DEFINED.findall(text) if not throws)
                yield from (((*_PACKAGE_FILES[inner], name), None) for name in working)


def _old_options(text: str, file: str) -> Iterator[tuple[OptionPath, Details]]:
    for how, olds, new, *advice in _MOVED.findall(text):
        description = f"Alias of {{option}}`{'.'.join(_strings(new))}`." if new else ""
        details = {
            "description": " ".join("".join(advice).split()) or description,
            "type": "",
            "default": None,
            "example": None,
            "declarations": [file],
            "hidden": True,
            "removed": how == "Removed",
        }
        yield from ((path, details) for old in olds.split("]") if (path := _strings(old)))


def _strings(text: str) -> OptionPath:
    return tuple(re.findall(r'"([^"]+)"', text))
