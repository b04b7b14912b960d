"""Has the thread's worker produce a draft, and serves what it asks for on the way."""

import asyncio

from genie_agent.root.briefing import briefing_for
from genie_agent.root.proxy import ModelProxy
from genie_agent.root.steps import carry_out, record_step
from genie_agent.root.toolkit import ToolContext
from genie_agent.root.workers import WorkerLost
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.results import Draft
from genie_agent.wire.worker import (
    Assignment,
    Complete,
    Completion,
    Entry,
    GiveUp,
    ToolUsed,
    UseTool,
)

_WORKERS_TRIED = 3
_TRANSCRIPT_SIZE = 1024 * 1024


class NoDraft(Exception):
    """The message is root's own account of why, fit for the asker."""


async def get_draft(context: ToolContext) -> Draft:
    workers, thread = context.parts.workers, context.history.thread_id
    for _ in range(_WORKERS_TRIED):
        job = DraftJob(context)
        try:
            await workers.acquire(thread).work(job)
        except WorkerLost:
            continue  # Its steps are in the ledger, so the next worker goes on from there.
        if job.draft is None:
            raise NoDraft(job.obstacle)
        return job.draft
    raise NoDraft("My worker kept stopping.")


def _newest(transcript: list[Entry]) -> list[Entry]:
    """Less what no context could hold, so that it fits a frame however long the thread is."""
    sizes = [len(entry.model_dump_json()) for entry in transcript]
    excess, start = sum(sizes) - _TRANSCRIPT_SIZE, 0
    question = max(
        (i for i, e in enumerate(transcript) if e.type == "said" and not e.aside), default=0
    )
    while start < question and (excess > 0 or (start and transcript[start].type != "said")):
        excess, start = excess - sizes[start], start + 1
    return transcript[start:]


class DraftJob:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        briefing = briefing_for(context)
        self._proxy = ModelProxy(context.parts, context.history, briefing)
        self.assignment = Assignment(
            instructions=briefing.instructions,
            tools=list(briefing.tools),
            transcript=_newest(context.history.transcript()),
        )
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.draft: Draft | None = None
        self.obstacle = "The model gave no usable answer."

    async def complete(self, request: Complete) -> Completion:
        try:
            return await self._proxy.complete(request)
        except Refused as refusal:
            if refusal.code != "over_context" or request.as_draft:
                self.obstacle = str(refusal)
            raise

    async def use_tool(self, request: UseTool) -> ToolUsed:
        arguments = self._context.parts.redactor.redact_json(request.arguments)
        try:
            outcome = await carry_out(self._context, request.name, arguments)
        except Refused as refusal:
            self.obstacle = f"The model did not come to an answer. {refusal}"
            raise
        if outcome.draft is None:
            step = record_step(self._context, request.name, arguments, outcome, by_root=False)
            return ToolUsed(step=step)
        self.draft = outcome.draft
        self.finished.set_result(None)
        return ToolUsed(step=None)

    async def give_up(self, _request: GiveUp) -> Done:
        self.finished.set_result(None)
        return Done()
