"""One message's way from the ledger to a post. Each step skips what a restart finds recorded."""

import asyncio
import contextlib

import structlog

from genie_agent.root import inbound, notices, outbound
from genie_agent.root.answering import draft_and_post, post_evidence_alone, post_failed_draft
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.groundwork import gather_evidence
from genie_agent.root.guard import GuardUnavailable
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.parts import Parts
from genie_agent.root.rooms import reading
from genie_agent.root.screening import screen
from genie_agent.root.steps import carry_out_approved, record_step
from genie_agent.root.tier1 import NoDraft
from genie_agent.root.toolkit import ToolContext
from genie_agent.wire.envelope import Refused

log = structlog.get_logger()


class Turn:
    def __init__(self, parts: Parts, history: History) -> None:
        self._parts = parts
        self._history = history
        self._tools = ToolContext(parts, history)

    async def run(self) -> None:
        """Ends with exactly one post that settles the message, unless it is cancelled."""
        if isinstance(prompted := self._history.arrival.event, events.Prompted):
            return await self._run_unasked(prompted)
        account = self._tools.account
        timeout_s = account.allowance.seconds
        try:
            async with asyncio.timeout(timeout_s):
                self._begin()
                approved = self._history.in_turn(events.ActionApproved)
                await (self._act(approved[0].event.wait) if approved else self._answer())
        except GuardUnavailable:
            if not post_failed_draft(self._tools):
                outbound.record(self._history, notices.GUARD_UNAVAILABLE)
        except NoDraft as obstacle:
            await post_evidence_alone(self._tools, str(obstacle))
        except CannotRecord:
            raise  # The scheduler takes the turn up again.
        except Refused as refusal:
            outbound.record(self._history, notices.no_answer(f"Cause: {refusal}"))
        except TimeoutError:
            reason = f"It took over {timeout_s:g} s (`budget.{account.level}.seconds`)."
            await post_evidence_alone(self._tools, reason, late=True)
        except Exception as error:
            log.exception("turn failed")
            self._history.record(events.Incident(f"the turn raised {type(error).__name__}"))
            outbound.record(self._history, notices.no_answer("I met an internal error."))

    async def _run_unasked(self, prompted: events.Prompted) -> None:
        """Nobody waits for it, so a failure is recorded and not posted."""
        history = self._history
        try:
            async with asyncio.timeout(self._tools.account.allowance.seconds):
                self._begin()
                # Most installations have neither, and need not hold their code.
                if isinstance(prompted, events.DoubtRaised):
                    from genie_agent.root.doubter.follow_up import follow_up

                    await follow_up(self._tools, prompted.answer)
                elif isinstance(prompted, events.ScheduleFired):
                    from genie_agent.root.schedules import jobs

                    await jobs.run(self._parts, history, prompted.name)
        except CannotRecord:
            raise
        except Exception as error:
            log.exception("turn failed")
            with history.ledger.transaction():
                history.record(events.Incident(f"the turn raised {type(error).__name__}"))
                history.record(events.TurnEnded())

    async def _answer(self) -> None:
        parts, history, message = self._parts, self._history, self._history.arrival.body
        with contextlib.suppress(ArchiveError):  # An answer without the past is better than none.
            await parts.archivist.bring_back(history.thread_id)
        for line in await reading.earlier_lines(parts, history, message):
            inbound.overhear(parts, history, line)
        if not await screen(parts, history):
            return outbound.record(history, notices.REJECTED)
        if problem := await reading.fetch_attachments(parts, history):
            return outbound.record(history, notices.declined(problem))
        await gather_evidence(self._tools, message)
        return await draft_and_post(self._tools)

    async def _act(self, wait: int) -> None:
        """Carries out an approved action. Tier 1 goes on with the result, unless that says all."""
        history = self._history
        request = self._parts.ledger.at(wait, events.WaitOpened).body
        if not (request and history.thread.still_sees(wait)):
            return outbound.record(history, notices.APPROVAL_VOID)
        if not history.steps(this_turn=True):
            outcome = await carry_out_approved(self._tools, request["tool"], request["action"])
            if outcome.notice:
                return outbound.record(history, outcome.notice)
            record_step(self._tools, request["tool"], {}, outcome, by_root=True)
        return await draft_and_post(self._tools)

    def _begin(self) -> None:
        history = self._history
        account = self._tools.account
        history.record(events.TurnStarted(account.level, **account.allowance.model_dump()))
        if not isinstance(history.arrival.event, events.Prompted):
            self._parts.workers.acquire(history.thread_id)  # It starts while the guard reads.
