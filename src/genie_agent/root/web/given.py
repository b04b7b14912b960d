"""Keeps a hostile page from having a trusted thread's text sent out in an address or a query."""

from collections.abc import Iterable, Iterator

import re2

from genie_agent.core.text import encodable
from genie_agent.core.trust import TRUSTED
from genie_agent.root.history import History
from genie_agent.root.ledger.events import FileShared, MessageAdmitted, StepTaken
from genie_agent.root.toolkit import ToolError

# Only a whole address counts. A choice of where to cut one would carry a message too.
_BEFORE = r"""(?:^|[\s<>("'`\[*|=])(?i:https?://)?"""
_AFTER = r"""/?[.,;:!?]*(?:$|[\s<>)"'`\]*|#])"""
_SENT_BY = {"web_fetch": "url", "clone": "url", "gh_read": "ref", "web_search": "query"}
_NOT_GIVEN = (
    "This thread has read outside text, so it may now send out only an address or a query that "
    "a person or a fetched page gave, letter for letter. Copy one, or ask the person for it."
)


def require_given(history: History, *targets: str, also: Iterable[str] = ()) -> None:
    """Raises ToolError unless each address or query in `targets` may leave the thread.

    `also` is further text that no model wrote, such as a worktree's files before any edit.
    """
    if history.thread.tier != TRUSTED or not _has_read_outside_text(history):
        return
    given = encodable("\n".join([*_given(history), *also]))
    for target in targets:
        bare = encodable(target).removeprefix("https://").removeprefix("http://").removesuffix("/")
        words = r"\s+".join(map(re2.escape, bare.split()))
        if not re2.search(_BEFORE + words + _AFTER, given):
            raise ToolError(_NOT_GIVEN)


def _has_read_outside_text(history: History) -> bool:
    """A step counts even once erased, since later ones may carry its words."""
    steps = history.ledger.read(history.thread_id, StepTaken)
    held_strangers_text = history.thread.fell_at is not None
    return held_strangers_text or any(map(_is_from_outside, (step.event for step in steps)))


def _is_from_outside(step: StepTaken) -> bool:
    return step.screened or (step.tool == "clone" and not step.failed)


def _given(history: History) -> Iterator[str]:
    for said in history.ledger.read(history.thread_id, MessageAdmitted, FileShared):
        yield said.body.get("text", "")
    for step in history.steps(part=None):
        if step.event.tool == "recall":  # Notes are people's too, and name their sources.
            yield from (note.get("source", "") for note in step.body["evidence"])
        elif _is_from_outside(step.event):
            yield step.body["result"]
            # What was reached once may be again, as for its next page.
            if argument := _SENT_BY.get(step.event.tool):
                yield str(step.body["arguments"].get(argument, ""))
