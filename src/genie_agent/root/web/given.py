"""Keeps a hostile page from having a trusted thread's text sent out in an address or a query."""

from collections.abc import Iterator

import re2

from genie_agent.core.errors import Refused
from genie_agent.core.text import encodable
from genie_agent.core.trust import TRUSTED
from genie_agent.root.history import History
from genie_agent.root.ledger.events import FileShared, MessageAdmitted, StepTaken

# Only a whole address counts. A choice of where to cut one would carry a message too.
_BEFORE = r"""(?:^|[\s<>("'`\[*|=])(?i:https?://)?"""
_AFTER = r"""/?[.,;:!?]*(?:$|[\s<>)"'`\]*|#])"""
_SENT_BY = {"web_fetch": "url", "clone": "url", "gh_read": "ref", "web_search": "query"}
_NOT_GIVEN = (
    "This thread has read outside text, so it may now send out only an address or a query that "
    "a person or a fetched page gave, letter for letter. Copy one, or ask the person for it."
)


def require_given(history: History, *targets: str) -> None:
    """Raises Refused unless each address or query in `targets` may leave the thread."""
    if not is_confined(history):
        return
    given = encodable("\n".join(_given(history)))
    for target in targets:
        bare = encodable(target).removeprefix("https://").removeprefix("http://").removesuffix("/")
        words = r"\s+".join(map(re2.escape, bare.split()))
        if not re2.search(_BEFORE + words + _AFTER, given):
            raise Refused("not_given", _NOT_GIVEN)


def is_confined(history: History) -> bool:
    """Whether the thread is trusted, and has read outside text."""
    if history.thread.tier != TRUSTED:
        return False
    # A step counts even once erased, since later ones may carry its words.
    steps = history.ledger.read(history.thread_id, StepTaken, bodies=False)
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
