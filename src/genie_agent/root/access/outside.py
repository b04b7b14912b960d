"""What a thread sends to the outside, and what it may read from there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from urllib.parse import unquote

import re2

from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import holds_stand_in
from genie_agent.core.text import encodable
from genie_agent.core.trust import TRUSTED
from genie_agent.readers.paging import one_page
from genie_agent.readers.runner import Readers
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.ledger.events import FileShared, MessageAdmitted, StepTaken
from genie_agent.root.ledger.events.waits import ExpertReadOutside
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.guard import Guard, GuardUnavailable
from genie_agent.wire.results import Reject, Rewrite

# Only a whole address counts. A choice of where to cut one would carry a message too.
_BEFORE = r"""(?:^|[\s<>("'`\[*|=])(?i:https?://)?"""
_AFTER = r"""/?[.,;:!?]*(?:$|[\s<>)"'`\]*|#])"""
_FOOTER_SIZE = 100
_NOT_GIVEN = (
    "This thread has read outside text, so it may now send out only an address or a query that "
    "a person or a fetched page gave, letter for letter. Copy one, or ask the person for it."
)


@dataclass(frozen=True)
class OutsideText:
    settings: Settings
    guard: Guard
    redactor: Redactor
    readers: Readers
    # For each tool that reaches the network, the argument that goes there.
    sent_by: Mapping[str, str]

    def check_outgoing(self, history: History, sent: str, *, address: str = "") -> None:
        """`address` is the part that a person or a page must have given, if that is not all."""
        plain = unquote(sent)  # The redactor has been over it once already.
        if holds_stand_in(plain.encode()) or self.redactor.redact(plain) != plain:
            raise ToolError("That holds something like a credential, so it is not sent.")
        self._require_given(history, address or sent)

    async def screened(self, caller: Caller, text: str) -> Outcome:
        """Third parties' text, as the web guard lets tier 1 see it."""
        try:
            verdict = await self.guard.screen_in(text, "web", caller.history.sender)
        except GuardUnavailable:
            raise ToolError("The guard is unavailable, so the text is withheld.") from None
        if isinstance(verdict, Reject):
            raise ToolError("The guard refused that text.")
        return Outcome(
            verdict.cleaned_text if isinstance(verdict, Rewrite) else text, screened=True
        )

    def _require_given(self, history: History, target: str) -> None:
        """Or a hostile page could have a trusted thread's text sent out in an address."""
        if not is_confined(history):
            return
        given = encodable("\n".join(self._given(history)))
        bare = encodable(target).removeprefix("https://").removeprefix("http://").removesuffix("/")
        words = r"\s+".join(map(re2.escape, bare.split()))
        if not re2.search(_BEFORE + words + _AFTER, given):
            raise Refused("not_given", _NOT_GIVEN)

    def _given(self, history: History) -> Iterator[str]:
        yield history.arrival.body.get("repository", "")
        for said in history.ledger.read(history.thread_id, MessageAdmitted, FileShared):
            yield said.body.get("text", "")
        for read in history.ledger.read(history.thread_id, ExpertReadOutside):
            yield read.body.get("text", "")
        for step in history.steps(part=None):
            if step.event.tool == "recall":  # Notes are people's too, and name their sources.
                yield from (note.get("source", "") for note in step.body["evidence"])
            elif _is_from_outside(step.event):
                yield step.body["result"]
                # What was reached once may be again, as for its next page.
                if argument := self.sent_by.get(step.event.tool):
                    yield str(step.body["arguments"].get(argument, ""))

    async def screened_page(self, caller: Caller, text: str, number: int) -> Outcome:
        sender = caller.history.sender
        size = self.settings.config.limits.tool_output_size - _FOOTER_SIZE
        text, pages = await self.readers.run(
            one_page, text, self.redactor, size, number, doing="Reading the text", sender=sender
        )
        if not pages:
            raise ToolError("There is no text there. The page may need JavaScript.")
        if number > pages:
            raise ToolError(f"The last page is {pages}.")
        page = await self.screened(caller, text)
        return replace(
            page, text=page.text + (f"\n[page {number} of {pages}]" if pages > 1 else "")
        )


def is_confined(history: History) -> bool:
    """Whether the thread is trusted, and has read outside text."""
    if history.thread.tier != TRUSTED:
        return False
    # A step counts even once erased, since later ones may carry its words.
    steps = history.ledger.read(history.thread_id, StepTaken, bodies=False)
    by_expert = history.ledger.read(history.thread_id, ExpertReadOutside, bodies=False)
    held_strangers_text = history.thread.fell_at is not None or bool(by_expert)
    return held_strangers_text or any(map(_is_from_outside, (step.event for step in steps)))


def _is_from_outside(step: StepTaken) -> bool:
    return step.screened or (step.tool == "clone" and not step.failed)
