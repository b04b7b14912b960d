"""Turns one escalation into its one reply: a review, or the reason that there is none."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import structlog

from genie_agent.config.experts import Expert
from genie_agent.config.values import KIB
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import without_middle
from genie_agent.dispatcher import token
from genie_agent.dispatcher.claude import Claude, Review
from genie_agent.dispatcher.journal import Escalation, Journal, Outage, when_there_is_room
from genie_agent.dispatcher.mcp import Tools
from genie_agent.dispatcher.stream import TurnFailed
from genie_agent.wire import expert as wire
from genie_agent.wire.client import Client

log = structlog.get_logger()

Problem = Literal["quota", "token", "deadline", "error"]
Note = Callable[[str], None]

ATTEMPTS = 4
_OUTAGE_WITHOUT_RESET_S = 15 * 60
# The longest quota is a week's.
_LONGEST_OUTAGE_S = 8 * 86400
_REVIEW_SIZE = 256 * KIB


class Reviewer:
    def __init__(
        self, settings: Expert, journal: Journal, claude: Claude, root: Client, redactor: Redactor
    ) -> None:
        self._token_file = settings.local_token_file
        self._slots = asyncio.Semaphore(settings.max_concurrent)
        self._journal = journal
        self._claude = claude
        self._root = root
        self._redactor = redactor
        self.running = 0

    @property
    def outage(self) -> Outage | None:
        """It lasts until its reset, or until the operator saves a new token."""
        outage = self._journal.outage()
        if outage and outage.token_edition == token.edition(self._token_file):
            return outage if 0 < outage.until - time.time() <= _LONGEST_OUTAGE_S else None
        return None

    async def settle(self, escalation: Escalation, note: Note) -> None:
        """Journals the reply. A full disk is waited out, so that it costs no second review."""
        await when_there_is_room(lambda: self._journal.open(escalation))
        outcome: Review | Problem
        try:
            async with asyncio.timeout(escalation.deadline - time.time()):
                outcome = await self._try_repeatedly(escalation, note)
        except TimeoutError:
            outcome = "deadline"
        except Exception:
            log.exception("review failed")
            outcome = "error"
        finish = partial(self._journal.finish, escalation)
        if isinstance(outcome, Review):
            text = without_middle(outcome.text, _REVIEW_SIZE)
            reply = wire.ExpertReply(thread=escalation.thread, text=text, edits=outcome.edits)
            await when_there_is_room(partial(finish, reply, outcome.session))
            log.info("reviewed", edits=len(outcome.edits))
        else:
            reply = wire.ExpertReply(thread=escalation.thread, text=None, problem=outcome)
            await when_there_is_room(partial(finish, reply, None))
            note(f"✗ Expert unavailable: {outcome}")
            log.warning("expert unavailable", problem=outcome)

    async def _try_repeatedly(self, escalation: Escalation, note: Note) -> Review | Problem:
        for attempt in range(escalation.attempts + 1, ATTEMPTS + 1):
            edition = token.edition(self._token_file)
            try:
                return await self._try(escalation, note, fresh=attempt == ATTEMPTS)
            except TurnFailed as failure:
                note(f"✗ {failure}")
                match failure.cause:
                    case "quota" | "token" as problem:
                        until = _outage_end(failure.resets_at)
                        self._journal.set_outage(Outage(problem, until, edition))
                        return problem
                    case "rejected" if self._journal.drop_session(escalation.thread):
                        log.warning("the conversation cannot go on; starting it afresh")
                    case "interrupted":
                        log.warning("turn interrupted", attempt=attempt)
                    case _:
                        break
        return "error"

    async def _try(self, escalation: Escalation, note: Note, *, fresh: bool) -> Review | Problem:
        if outage := self.outage:
            return outage.problem
        async with self._slots:
            if outage := self.outage:
                return outage.problem
            tools = await self._tools(escalation, note)
            if fresh:  # The conversation itself may be what Claude Code dies of.
                self._journal.drop_session(escalation.thread)
            contents = await when_there_is_room(lambda: self._journal.attempt(escalation))
            self.running += 1
            try:
                return await self._claude.review(escalation.text, contents, tools, note)
            finally:
                self.running -= 1

    async def _tools(self, escalation: Escalation, note: Note) -> Tools:
        async def use(name: str, arguments: dict[str, Any], edits: list[wire.Edit]) -> str:
            request = wire.UseExpertTool(
                thread=escalation.thread,
                escalation=escalation.key,
                name=name,
                arguments=self._redactor.redact_json(arguments),
                edits=edits,
            )
            used = await self._root.call(request, wire.ExpertToolUsed)
            note(f"← {used.text}")
            return self._redactor.redact(used.text)

        return Tools((await self._root.call(wire.ListExpertTools(), wire.ExpertTools)).tools, use)


def _outage_end(resets_at: float | None) -> float:
    now = time.time()
    return min(resets_at or now + _OUTAGE_WITHOUT_RESET_S, now + _LONGEST_OUTAGE_S)
