"""Finds where the code blocks of an answer belong in the asker's files, and puts them there."""

import heapq
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_BLOCK = re.compile(r"^ *(`{3,}|~{3,}) ?(\w*)[^\n]*\n(.*?)^ *\1", re.MULTILINE | re.DOTALL)
_LINE_NUMBER = re.compile(r"^ *\d+[:|] ?")
_ELISION = re.compile(r"(?:# *)?(?:\.\.\.|…)|#.*(?:\.\.\.|…)")
_WORD = re.compile(r"\w+|\S")
_BLOCKS, _BLOCK_LINES, _COMPARED = 4, 200, 12
# A block may have this many lines more or fewer than those that it replaces.
_SLACK = 3
_LEAST_LIKENESS = 0.6


class _Change(NamedTuple):
    path: str
    start: int
    end: int
    lines: list[str]


def place_blocks(answer: str, files: list[tuple[str, int, str]]) -> dict[str, str]:
    """Takes each file's path, the line that the error is about, and text. Gives those changed."""
    lines = {path: text.replace("\r\n", "\n").split("\n") for path, _, text in files}
    near = {path: line for path, line, _ in files}
    changes: list[_Change] = []
    for old, new in _replacements(answer):
        change = _place(old, new, lines, near)
        # A second block for the same lines is an alternative to the first.
        if change and not any(_overlap(change, other) for other in changes):
            changes.append(change)
    for path, start, end, new in sorted(changes, reverse=True):
        lines[path][start:end] = new
    return {
        path: ("\r\n" if "\r\n" in text else "\n").join(lines[path])
        for path, _, text in files
        if any(change.path == path for change in changes)
    }


def _replacements(answer: str) -> Iterator[tuple[list[str] | None, list[str]]]:
    """New lines, with the old ones where a diff gives them."""
    for _, language, code in _BLOCK.findall(answer.replace("\r\n", "\n"))[:_BLOCKS]:
        lines = textwrap.dedent(code).strip("\n").split("\n")
        if len(lines) > _BLOCK_LINES or not code.strip():
            continue
        if language.lower() in ("diff", "patch"):
            yield from _hunks(lines)
        elif language.lower() in ("nix", ""):
            if all(map(_LINE_NUMBER.match, lines)):
                lines = [_LINE_NUMBER.sub("", line) for line in lines]
            # What follows an elision belongs somewhere else.
            marked = "\n".join("\0" if _ELISION.fullmatch(x.strip()) else x for x in lines)
            parts = (part.strip("\n") for part in marked.split("\0")[:_BLOCKS])
            yield from ((None, part.split("\n")) for part in parts if re.search(r"\w", part))


def _hunks(lines: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    body = [line for line in lines if not line.startswith(("--- ", "+++ ", "diff ", "index "))]
    for hunk in re.split(r"(?m)^@@.*\n", "\n".join(body)):
        marked = [x if x[:1] in "+- " else f" {x}" for x in hunk.strip("\n").split("\n")]
        old = [line[1:] for line in marked if not line.startswith("+")]
        new = [line[1:] for line in marked if not line.startswith("-")]
        if old and old != new:
            yield old, new


def _place(
    old: list[str] | None, new: list[str], files: dict[str, list[str]], near: dict[str, int]
) -> _Change | None:
    wanted = _squeezed(old or new)
    sought = Counter(_WORD.findall(wanted))
    size = len(old or new)
    sizes = [size] if old else range(max(size - _SLACK, 1), size + _SLACK + 1)

    def shared_words(window: tuple[str, int, int]) -> tuple[float, int]:
        path, start, end = window
        words = Counter(_WORD.findall(" ".join(files[path][start:end])))
        share = (words & sought).total() / (words.total() + sought.total())
        return share, -abs(start + 1 - near[path])

    def likeness(window: tuple[str, int, int]) -> float:
        path, start, end = window
        return SequenceMatcher(None, _squeezed(files[path][start:end]), wanted, False).ratio()

    windows = (
        (path, start, start + length)
        for path, lines in files.items()
        for length in sizes
        for start in range(len(lines) - length + 1)
        if old or (lines[start].strip() and lines[start + length - 1].strip())
    )
    best = max(heapq.nlargest(_COMPARED, windows, key=shared_words), key=likeness, default=None)
    if best is None or likeness(best) < (1 if old else _LEAST_LIKENESS):
        return None
    path, start, end = best
    replaced = files[path][start:end]
    if _squeezed(new) in _squeezed(replaced) and not old:
        return None  # It quotes the file.
    return _Change(path, start, end, _fitted(new, replaced))


def _fitted(new: list[str], replaced: list[str]) -> list[str]:
    """Indented as the lines that it replaces, of which those that it repeats stay as they are."""
    margin = min(
        (x[: len(x) - len(x.lstrip())] for x in replaced if x.strip()), key=len, default=""
    )
    lines = textwrap.indent(textwrap.dedent("\n".join(new)), margin).split("\n") if new else []
    before, after = ([line.strip() for line in each] for each in (replaced, lines))
    for old_at, new_at, size in SequenceMatcher(None, before, after, False).get_matching_blocks():
        lines[new_at : new_at + size] = replaced[old_at : old_at + size]
    return lines


def _squeezed(lines: list[str]) -> str:
    return " ".join(" ".join(lines).split())


def _overlap(one: _Change, other: _Change) -> bool:
    return one.path == other.path and one.start < other.end and other.start < one.end
