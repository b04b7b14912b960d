"""Compares the two versions of edited files, and gives what to post."""

import json
from collections.abc import Iterator
from hashlib import sha256
from typing import TypedDict

from genie_agent.core import diff
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import holds_stand_in, marked
from genie_agent.core.text import code_block, code_span, printable

_POSTED_SIZE = 12_000


class Shown(TypedDict):
    diff: str
    in_words: str
    digest: str


def shown(changes: diff.Changes, redactor: Redactor) -> Shown:
    """As a diff if a post can hold that, and otherwise in words."""
    patch = diff.unified(changes)
    found = Shown(diff="", in_words="", digest=digest(patch))
    if not (obstacle := _obstacle(changes)):
        if not _can_be_posted(patch, redactor):
            patch = diff.unified(changes, context=0)
        if _can_be_posted(patch, redactor):
            return found | {"diff": patch}
    words = _in_words(changes, obstacle or "Part of the diff would be taken for a secret")
    if max(_size(patch), _size(words)) > _POSTED_SIZE:
        names = ", ".join(map(code_span, changes))
        words = f"It changes {names}, and is too long to post: over {_POSTED_SIZE:,} bytes."
    return found | {"in_words": words}


def unified(patches: list[diff.Changes]) -> list[str]:
    """For a terminal, where a changed line may show that it holds a secret."""
    return [marked(diff.unified(changes)) for changes in patches]


def digest(patch: str) -> str:
    """The same for a patch as it was made and as an approval request shows it."""
    return sha256(printable(patch).strip().encode()).hexdigest()[:16]


def _size(text: str) -> int:
    """As Matrix counts it. There a longer diff would be split."""
    return len(json.dumps(text))


def _can_be_posted(patch: str, redactor: Redactor) -> bool:
    return _size(patch) <= _POSTED_SIZE and redactor.redact(patch) == patch


def _obstacle(changes: diff.Changes) -> str | None:
    for name, (before, after) in changes.items():
        if before is None and not after:
            return f"{code_span(name)} is new and empty"
        for edit in diff.edits(before, after):
            lines = "".join(edit.removed + edit.added)
            if holds_stand_in(lines.encode()):
                return f"A changed line of {code_span(name)} holds a secret"
            if not diff.is_verbatim(lines):
                return f"A changed line of {code_span(name)} holds characters that I cannot post"
    return None


def _in_words(changes: diff.Changes, obstacle: str) -> str:
    opening = (
        f"{obstacle}, so there is no diff. Make these changes by hand, and keep your own text "
        "wherever something is redacted. Line numbers are those before any change."
    )
    steps = (step for name, texts in changes.items() for step in _steps(code_span(name), *texts))
    return printable("\n\n".join([opening, *steps]))


def _steps(file: str, before: str | None, after: str) -> Iterator[str]:
    if before is None:
        yield f"Create {file} with:\n\n{code_block(after)}" if after else f"Create {file}, empty."
        return
    for edit in diff.edits(before, after):
        several = len(edit.removed) > 1
        lines = f"lines {edit.start + 1} to {edit.stop}" if several else f"line {edit.stop}"
        added = code_block("".join(edit.added))
        if not edit.added:
            yield f"In {file}, delete {lines}."
        elif edit.removed:
            yield f"In {file}, replace {lines} with:\n\n{added}"
        else:
            yield f"In {file}, add {f'after {lines}' if edit.start else 'at the top'}:\n\n{added}"
