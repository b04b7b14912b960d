"""Has the thread's worker produce a draft, and serves what it asks for on the way."""

import asyncio
from dataclasses import dataclass, field, replace

from genie_agent.core.redactor import Redactor
from genie_agent.core.text import without_middle
from genie_agent.root.access.caller import Caller, Outcome, SubAgent
from genie_agent.root.agent.briefing import briefing_for
from genie_agent.root.agent.explainer import Explanation
from genie_agent.root.agent.findings import rules_have_a_patch
from genie_agent.root.agent.probe import Probe, is_small
from genie_agent.root.agent.proxy import ModelProxy
from genie_agent.root.agent.workers import WorkerLost, Workers
from genie_agent.root.ledger.events import PartEnded
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.policy.settings import Settings
from genie_agent.root.policy.spending import Accounts
from genie_agent.root.posts.activity import Activity
from genie_agent.root.tools.toolbox import TOOLS, Toolbox
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.results import Draft
from genie_agent.wire.worker import (
    Assignment,
    Complete,
    Completion,
    Entry,
    GiveUp,
    Said,
    ToolUsed,
    UseTool,
)

_WORKERS_TRIED = 3
_UNUSABLE = "The model gave no usable answer."
_TRANSCRIPT_SIZE = 1024 * 1024


class NoDraft(Exception):
    """The message is root's own account of why, fit for the asker."""


@dataclass(frozen=True)
class Tier1:
    settings: Settings
    accounts: Accounts
    workers: Workers
    toolbox: Toolbox
    activity: Activity
    redactor: Redactor
    probe: Probe = field(default_factory=Probe)

    async def get_draft(self, caller: Caller, *task: Entry) -> Draft:
        """`task` ends the transcript, for this draft alone."""
        account = self.accounts(caller.history)
        if is_small(account):
            await self.probe.run_if_due(account)
        if is_small(account):
            return await self._explain(caller, task)
        job = await self._work(caller, task)
        # A model that is doing well is never probed, so it spends nothing on that.
        if job.was_offered_tools and not job.used_a_tool:
            await self.probe.run_if_due(account)
        if job.draft:
            return job.draft
        if is_small(account) and not rules_have_a_patch(caller.history):
            return await self._explain(caller, task)
        raise NoDraft(job.obstacle)

    async def _work(self, caller: Caller, task: tuple[Entry, ...]) -> "DraftJob":
        for _ in range(_WORKERS_TRIED):
            job = DraftJob(self, caller, [*_newest(caller.history.transcript()), *task])
            try:
                await job.run()
            except WorkerLost:
                continue  # Its steps are in the ledger, so the next worker goes on from there.
            return job
        raise NoDraft("My worker kept stopping.")

    async def _explain(self, caller: Caller, task: tuple[Entry, ...]) -> Draft:
        """With no tools there is no loop, and so no work for a worker."""
        explanation, account = Explanation(caller.history, task), self.accounts(caller.history)
        proxy = ModelProxy(caller, explanation.briefing, account, self.activity, self.redactor)
        try:
            written = explanation.read(await proxy.complete(explanation.request))
            outcome = await self.toolbox.carry_out(
                caller, "reply", self.redactor.redact_json(written), by_root=True
            )
        except CannotRecord:
            raise
        except Refused as refusal:
            raise NoDraft(str(refusal)) from None
        except ValueError:
            raise NoDraft(_UNUSABLE) from None
        if outcome.draft is None:
            raise NoDraft(_UNUSABLE)
        return outcome.draft


class DraftJob:
    """One agent's work: the lead's, or a part's."""

    def __init__(self, tier1: Tier1, caller: Caller, transcript: list[Entry]) -> None:
        self._caller = caller
        self._tier1 = tier1
        account, tools = tier1.accounts(caller.history), tier1.toolbox.offered(caller)
        briefing = briefing_for(caller, tier1.settings.config, tools)
        self._proxy = ModelProxy(caller, briefing, account, tier1.activity, tier1.redactor)
        self.assignment = Assignment(
            agent=caller.sub_agent.id if caller.sub_agent else 0,
            instructions=briefing.instructions,
            # A part's worker passes on any tool that exists, so that root sees it leave its skill.
            tools=list(TOOLS if caller.sub_agent else briefing.tools),
            transcript=transcript,
        )
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.draft: Draft | None = None
        self.obstacle = _UNUSABLE
        self.was_offered_tools = self.used_a_tool = self._is_drafting = False

    async def run(self) -> None:
        await self._tier1.workers.acquire(self._caller.history.thread_id).work(self)

    async def complete(self, request: Complete) -> Completion:
        try:
            completion = await self._proxy.complete(request)
        except Refused as refusal:
            if refusal.code != "over_context" or request.as_draft:
                self.obstacle = str(refusal)
            raise
        self._is_drafting = request.as_draft
        self.was_offered_tools |= not request.as_draft
        return completion

    async def use_tool(self, request: UseTool) -> ToolUsed:
        caller, part = self._caller, self._caller.sub_agent
        self.used_a_tool |= not self._is_drafting
        if part and request.name not in (*part.skill.tools, "reply"):
            caller.history.record(PartEnded(part.id, part.skill_name, "stopped"))
            return self._end(NoDraft("One of my agents reached for a tool that it may not use."))
        arguments = self._tier1.redactor.redact_json(request.arguments)
        try:
            outcome = await self._tier1.toolbox.carry_out(caller, request.name, arguments)
        except Refused as refusal:
            self.obstacle = f"The model did not come to an answer. {refusal}"
            raise
        if outcome.draft:
            self.draft = outcome.draft
            return self._end()
        try:
            outcome = await self._with_reports(outcome)
        except (NoDraft, WorkerLost) as stop:
            return self._end(stop)
        return ToolUsed(
            step=self._tier1.toolbox.record_step(
                caller, request.name, arguments, outcome, by_root=False
            )
        )

    async def give_up(self, _request: GiveUp) -> Done:
        self._end()
        return Done()

    def _end(self, error: Exception | None = None) -> ToolUsed:
        if error:
            self.finished.set_exception(error)
        else:
            self.finished.set_result(None)
        return ToolUsed(step=None)

    async def _with_reports(self, outcome: Outcome) -> Outcome:
        if not outcome.sub_agents:
            return outcome
        size = self._tier1.settings.config.limits.tool_output_size // (len(outcome.sub_agents) + 1)
        reports = await asyncio.gather(*map(self._run_sub_agent, outcome.sub_agents))
        return Outcome("\n\n".join([*(without_middle(r, size) for r in reports), outcome.text]))

    async def _run_sub_agent(self, part: SubAgent) -> str:
        """It sees the question and its own task, and nothing of the lead's or the others' work."""
        history = self._caller.history
        task = Said(
            sender="The lead", text=f"{history.question()}\n\nYour part of this: {part.task}"
        )
        job = DraftJob(self._tier1, replace(self._caller, sub_agent=part), [task])
        await job.run()
        outcome = (
            "failed" if not job.draft else "handed_back" if job.draft.escalate_forced else "done"
        )
        history.record(PartEnded(part.id, part.skill_name, outcome))
        ending = "reports" if outcome == "done" else "is yours to finish"
        return f"Part {part.name} {ending}: {job.draft.answer if job.draft else job.obstacle}"


def _newest(transcript: list[Entry]) -> list[Entry]:
    """Less what no context could hold, so that it fits a frame however long the thread is."""
    sizes = [len(entry.model_dump_json()) for entry in transcript]
    excess, start = sum(sizes) - _TRANSCRIPT_SIZE, 0
    questions = (
        i for i, entry in enumerate(transcript) if entry.type == "said" and not entry.aside
    )
    question = max(questions, default=0)
    while start < question and (excess > 0 or (start and transcript[start].type != "said")):
        excess, start = excess - sizes[start], start + 1
    return transcript[start:]
