"""Shortens a Nix trace to the error itself and the frames that lead to the asker's own files."""

import textwrap

import re2

from genie_agent.core.patch_review import Site
from genie_agent.core.text import without_middle

_OWN_FRAMES = 3
_OTHER_MESSAGES = 4
_LINE_SIZE = 400
_PART_SIZE = 500
_ERROR_SIZE = 2000
_SITE = re2.compile(r"(?m)^\s*at ([^/«\s][^:\n]*):(\d{1,7}):(\d{1,7}):?$")
_FRAME = "… "
_MESSAGES = ("trace:", "warning:", "evaluation warning:")
_NOISE = ("GC Warning", "(use '--show-trace'", "warning: not writing modified lock file")


def shorten(stderr: str, source: str) -> str:
    """`source` is the store path of the asker's files. Positions in them become relative."""
    parts = [part for part in _split(stderr) if not part.startswith(_NOISE) and part != "error:"]
    errors = [i for i, part in enumerate(parts) if part.startswith("error:")]
    error = errors[-1] if errors else len(parts) - 1
    # Whichever side of the error the frames are on, the innermost is next to it.
    frames = [i for i, part in enumerate(parts) if part.startswith(_FRAME)]
    frames.sort(key=lambda i: abs(i - error))
    own = _distinct([i for i in frames if source in parts[i]], parts)[:_OWN_FRAMES]
    option = [i for i in frames if "while evaluating the option" in parts[i]][:1]
    others = [i for i, part in enumerate(parts) if not part.startswith(_FRAME)]
    kept = {error, *own, *option, *others[-_OTHER_MESSAGES:]}
    shown = [
        without_middle(part, _ERROR_SIZE if i == error else _PART_SIZE)
        for i, part in enumerate(parts)
        if i in kept
    ]
    return "\n\n".join(shown).replace(f" at {source}/", " at ")


def sites(shortened: str) -> list[Site]:
    """The places in the asker's files that a shortened trace names, the innermost first."""
    parts = shortened.split("\n\n")
    error = max((i for i, part in enumerate(parts) if part.startswith("error:")), default=0)
    order = sorted(range(len(parts)), key=lambda i: abs(i - error))
    found = (_SITE.search(parts[i]) for i in order)
    return [Site(match[1], int(match[2]), int(match[3])) for match in found if match]


def _split(stderr: str) -> list[str]:
    parts: list[list[str]] = [[]]
    for line in stderr.split("\n"):
        if line.lstrip().startswith((_FRAME, "error:")) or line.startswith(_MESSAGES + _NOISE):
            parts.append([])
        if line.strip():
            parts[-1].append(line if len(line) <= _LINE_SIZE else line[:_LINE_SIZE] + "…")
    return [_unindented(lines) for lines in parts if lines]


def _unindented(lines: list[str]) -> str:
    rest = textwrap.indent(textwrap.dedent("\n".join(lines[1:])), "  ")
    return f"{lines[0].strip()}\n{rest}".rstrip()


def _distinct(frames: list[int], parts: list[str]) -> list[int]:
    """One frame for each place, since recursion repeats them."""
    first: dict[str, int] = {}
    for index in frames:
        lines = parts[index].split("\n")
        first.setdefault(lines[min(1, len(lines) - 1)].rsplit(":", 2)[0], index)
    return list(first.values())
