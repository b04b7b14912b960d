"""The lines that an error is about, so that no model has to ask for them."""

import contextlib
from typing import NamedTuple

import re2

from genie_agent.root.evaluation import trace
from genie_agent.root.worktrees.browse import BadPath, Browser
from genie_agent.wire.post import EvalEvidence

_NIX_FILE = re2.compile(r"[\w./-]*\w\.nix\b")
_QUOTED_NAME = re2.compile(r"[`'](?:[^\s`']*\.)?([\w-]+)'")
_FILES, _NAMES_TRIED = 2, 16
_SHORT_FILE, _AROUND = 24, 6
_LINE_SIZE = 200


class Place(NamedTuple):
    path: str
    line: int
    text: str


def failing_places(browser: Browser, failed: EvalEvidence) -> list[Place]:
    """In the asker's own files, the likeliest first, and one for each file."""
    error = failed.result.stderr_tail
    message = error[max(error.rfind("\nerror:"), 0) :]
    lines = {site.file: site.line for site in reversed(trace.sites(error))}
    # The module system names a file and an option, but no line.
    named = [*_NIX_FILE.findall(message), *(site.file for site in trace.sites(error))]
    places: list[Place] = []
    for path in [*dict.fromkeys(named)][:_NAMES_TRIED] or [failed.file or "flake.nix"]:
        with contextlib.suppress(BadPath):
            text = browser.text(path)
            places.append(Place(path, lines.get(path) or _line_of_name(text, message), text))
        if len(places) == _FILES:
            break
    return places


def describe_places(places: list[Place]) -> str:
    return "\n\n".join(map(_describe, places))


def _line_of_name(text: str, message: str) -> int:
    for name in _QUOTED_NAME.findall(message)[:_NAMES_TRIED]:
        if found := re2.search(rf"\b{re2.escape(name)}\b", text):
            return text.count("\n", 0, found.start()) + 1
    return 1


def _describe(place: Place) -> str:
    lines = place.text.removesuffix("\n").split("\n")
    around = _SHORT_FILE if len(lines) <= _SHORT_FILE else _AROUND
    first = max(place.line - around, 1)
    shown = enumerate(lines[first - 1 : place.line + around], first)
    return "\n".join([place.path, *(f"{n}: {line[:_LINE_SIZE].rstrip()}" for n, line in shown)])
