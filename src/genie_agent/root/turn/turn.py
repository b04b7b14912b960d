"""One message's way from the ledger to a post. Each step skips what a restart finds recorded."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import structlog

from genie_agent.root.access.caller import Caller
from genie_agent.root.agent.tier1 import NoDraft
from genie_agent.root.agent.workers import Workers
from genie_agent.root.archive.archivist import Archivist
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.intake.admission import Admission
from genie_agent.root.intake.attachments import Attachments
from genie_agent.root.intake.channel import Channels
from genie_agent.root.intake.incoming import Incoming
from genie_agent.root.intake.screening import Screening
from genie_agent.root.ledger import events
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.policy.spending import Accounts
from genie_agent.root.posts import notices, outbound
from genie_agent.root.posts.guard import GuardUnavailable
from genie_agent.root.posts.outages import Outages, Patience
from genie_agent.root.tools.toolbox import Toolbox
from genie_agent.root.turn.answering import Answering
from genie_agent.root.turn.groundwork import Groundwork
from genie_agent.wire.envelope import Refused

log = structlog.get_logger()


@dataclass(frozen=True)
class Turns:
    accounts: Accounts
    workers: Workers
    archivist: Archivist
    channels: Channels
    admission: Admission
    screening: Screening
    attachments: Attachments
    groundwork: Groundwork
    toolbox: Toolbox
    answering: Answering
    # The work of a turn that nobody asked for, by what prompted it.
    unasked: Mapping[type[events.Arrival], Callable[[History], Awaitable[None]]]
    outages: Outages

    async def run(self, history: History) -> None:
        """Ends with exactly one post that settles the message, unless it is cancelled."""
        if isinstance(history.arrival.event, events.Prompted):
            return await self._run_unasked(history)
        caller, account = Caller(history), self.accounts(history)
        timeout_s = account.allowance.seconds
        try:
            async with self._within(timeout_s, history):
                self._begin(history)
                self.workers.acquire(history.thread_id)  # It starts while the guard reads.
                approved = history.in_turn(events.ActionApproved)
                await (
                    self._act(caller, approved[0].event.wait) if approved else self._answer(caller)
                )
        except GuardUnavailable:
            if not self.answering.post_failed_draft(caller):
                outbound.record(history, notices.GUARD_UNAVAILABLE)
        except NoDraft as obstacle:
            await self.answering.post_evidence_alone(caller, str(obstacle))
        except CannotRecord:
            raise  # The queue takes the turn up again.
        except Refused as refusal:
            outbound.record(history, notices.no_answer(f"Cause: {refusal}"))
        except TimeoutError:
            reason = f"It took over {timeout_s:g} s (`budget.{account.level}.seconds`)."
            await self.answering.post_evidence_alone(caller, reason, late=True)
        except Exception as error:
            _record_failure(history, error)
            outbound.record(history, notices.no_answer("I met an internal error."))

    @contextlib.asynccontextmanager
    async def _within(self, timeout_s: float, history: History) -> AsyncIterator[None]:
        """Waiting out an outage does not count."""
        async with asyncio.timeout(timeout_s) as deadline:
            patience = Patience(history, deadline, partial(self._tell_of_outage, history))
            with self.outages.waited_out(patience):
                yield

    def _tell_of_outage(self, history: History, part: str) -> None:
        """Once for a message, also across restarts."""
        posts = history.in_turn(events.Posted)
        if not any(post.body.get("body", "").startswith(notices.WAITING) for post in posts):
            with contextlib.suppress(CannotRecord):
                notice = notices.waiting_for(part, self.outages.wait_s)
                outbound.record(history, notice, ends_turn=False)

    async def _answer(self, caller: Caller) -> None:
        history = caller.history
        with contextlib.suppress(ArchiveError):  # An answer without the past is better than none.
            await self.archivist.bring_back(history.thread_id)
        await self._catch_up(history)
        if not await self.screening.screen(history):
            return outbound.record(history, notices.REJECTED)
        if problem := await self.attachments.fetch(history):
            return outbound.record(history, notices.declined(problem))
        await self.groundwork.gather_evidence(caller, history.arrival.body)
        return await self.answering.draft_and_post(caller)

    async def _catch_up(self, history: History) -> None:
        """Takes in what was said before the question. Without that it is still worth answering."""
        found: dict[str | None, Incoming] = {}
        for scope in ("event", "thread"):
            if event := history.arrival.body.get("refers_to", {}).get(scope):
                with contextlib.suppress(Refused):
                    lines = await self.channels[history.thread.channel].read(history, scope, event)
                    found |= {line.room_event: line for line in lines}
        # Whatever came after the message arrives by itself, perhaps as a question.
        own = history.arrival.event.room_event
        before = takewhile(lambda line: line.room_event != own, found.values())
        stored = [replace(x, text=await self.admission.stored_text(x.text)) for x in before]
        for line in stored:
            self.admission.overhear(history, line)

    async def _act(self, caller: Caller, wait: int) -> None:
        """Carries out an approved action. Tier 1 goes on with the result, unless that says all."""
        history, toolbox = caller.history, self.toolbox
        request = history.ledger.at(wait, events.WaitOpened).body
        if not (request and history.thread.still_sees(wait)):
            return outbound.record(history, notices.APPROVAL_VOID)
        if not history.steps(this_turn=True):
            outcome = await toolbox.carry_out_approved(caller, request["tool"], request["action"])
            if outcome.notice:
                return outbound.record(history, outcome.notice)
            toolbox.record_step(caller, request["tool"], {}, outcome, by_root=True)
        return await self.answering.draft_and_post(caller)

    async def _run_unasked(self, history: History) -> None:
        """Nobody waits for it, so a failure is recorded and not posted."""
        try:
            async with asyncio.timeout(self.accounts(history).allowance.seconds):
                self._begin(history)
                await self.unasked[type(history.arrival.event)](history)
        except CannotRecord:
            raise
        except Exception as error:
            with history.ledger.transaction():
                _record_failure(history, error)
                history.record(events.TurnEnded())

    def _begin(self, history: History) -> None:
        account = self.accounts(history)
        history.record(events.TurnStarted(account.level, **account.allowance.model_dump()))


def _record_failure(history: History, error: Exception) -> None:
    log.exception("turn failed")
    history.record(events.Incident(f"the turn raised {type(error).__name__}"))
