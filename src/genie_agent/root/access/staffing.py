"""Sub-agents are a cost. This measures what the lead proposes, and puts it to the gates."""

import asyncio
import contextlib
import fnmatch
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from genie_agent.config.budget import BUNDLED_SKILLS, Skill
from genie_agent.config.schema import Config
from genie_agent.core import gates
from genie_agent.core.policy import Verdict, deny
from genie_agent.core.text import one_line
from genie_agent.root.access.caller import Caller, SubAgent
from genie_agent.root.access.files import Files
from genie_agent.root.ledger import events
from genie_agent.root.policy.settings import Settings
from genie_agent.root.policy.spending import Accounts, level_of
from genie_agent.root.worktrees.browse import BadPath, Browser

CALLS_PER_PART = 5
MERGE_AND_CHECK = 2

_BYTES_PER_TOKEN = 3


class Proposal(BaseModel):
    name: str = Field(max_length=40)
    skill: str = Field(max_length=40)
    task: str = Field(min_length=1, max_length=2000)
    files: list[str] = Field(default_factory=list, max_length=50, description="Files or folders")
    why: str = Field(min_length=1, description="What would go wrong without this part")


@dataclass(frozen=True)
class Staffing:
    settings: Settings
    files: Files
    accounts: Accounts

    async def measure(
        self, caller: Caller, paths: Iterable[str], glob: str = "*"
    ) -> dict[str, int]:
        """The tokens of each file under those paths. `glob` is never a model's."""
        return (
            await asyncio.to_thread(_sizes, self.files.browser(caller, ""), paths, glob)
            if caller.trees()
            else {}
        )

    async def staff(
        self, caller: Caller, proposals: list[Proposal]
    ) -> tuple[list[SubAgent], list[str]]:
        """The parts to run, the main one first, and a line for each that returns to the lead."""
        history = caller.history
        material = [await self.measure(caller, proposal.files) for proposal in proposals]
        # A part whose report a restart kept from the lead has covered nothing.
        steps = history.steps(part=None)
        reported = max((step.position for step in steps if step.event.tool == "split"), default=0)
        reads = [
            s
            for s in steps
            if s.event.tool == "read" and (not s.event.part or s.position < reported)
        ]
        covered = {str(step.body["arguments"].get("path")) for step in reads}
        staffed = history.in_turn(events.PartStaffed)
        tasks = {each.body.get("task") for each in staffed if each.position < reported}
        unread = {
            name: size for files in material for name, size in files.items() if name not in covered
        }
        verdicts: list[Verdict] = []
        for number, (proposal, files) in enumerate(zip(proposals, material, strict=True)):
            coverage = gates.Coverage(
                number, len(files), len(files.keys() - covered), proposal.task in tasks
            )
            legal = sum(verdict.allowed for verdict in verdicts)
            verdicts.append(self._judge(caller, proposal, coverage, sum(unread.values()), legal))
            if verdicts[-1].allowed:
                covered, tasks = covered | files.keys(), tasks | {proposal.task}
        if (
            not verdicts[0].allowed
            or sum(verdict.allowed for verdict in verdicts) < gates.FEWEST_PARTS
        ):
            alone = deny("A split needs its main part and one more.")
            verdicts = [alone if verdict.allowed else verdict for verdict in verdicts]
        staff, refusals = [], []
        for proposal, verdict in zip(proposals, verdicts, strict=True):
            skill = proposal.skill if proposal.skill in skills(self.settings.config) else "unknown"
            if verdict.allowed:
                id = history.record(events.PartStaffed(skill), proposal.model_dump()).position
                task = f"{proposal.task}\n\nFiles: {', '.join(proposal.files) or 'any'}"
                staff.append(
                    SubAgent(
                        id,
                        one_line(proposal.name),
                        skill,
                        skills(self.settings.config)[skill],
                        task,
                    )
                )
            else:
                history.record(events.PartEnded(0, skill, "refused"))
                refusals.append(f"Part {one_line(proposal.name)} is yours to do. {verdict.reason}")
        return staff, refusals

    def _judge(
        self,
        caller: Caller,
        proposal: Proposal,
        coverage: gates.Coverage,
        material: int,
        legal: int,
    ) -> Verdict:
        history, window = caller.history, self.accounts(caller.history).context_tokens
        if (skill := skills(self.settings.config).get(proposal.skill)) is None:
            return deny(f"The skills are {', '.join(skills(self.settings.config))}.")
        if legal >= gates.MOST_PARTS:
            return deny(f"A split has {gates.MOST_PARTS} parts at most.")
        if self.settings.config.budget.staffing == "gated":
            if not (verdict := history.decide(gates.COVERED, coverage)).allowed:
                return verdict
            reason = gates.Reason(coverage.part, coverage.files, material, window, skill.isolated)
            if not (verdict := history.decide(gates.REASON, reason)).allowed:
                return verdict
        calls = (legal + 1) * CALLS_PER_PART + MERGE_AND_CHECK
        # A context fills as an agent works, so its calls average half of one.
        forecast = self.accounts(history).forecast(
            calls, calls * window // 2, calls_in_sequence=CALLS_PER_PART + MERGE_AND_CHECK
        )
        return history.decide(gates.AFFORDABLE, forecast)


def skills(config: Config) -> dict[str, Skill]:
    return BUNDLED_SKILLS | config.skills


def may_split(caller: Caller, config: Config) -> bool:
    return level_of(config, caller.history.thread) == "open" and config.budget.staffing != "single"


def _sizes(browser: Browser, paths: Iterable[str], glob: str) -> dict[str, int]:
    starts: set[Path] = set()
    for path in paths:
        with contextlib.suppress(BadPath):
            starts.add(browser.existing(path))
    outermost = (start for start in starts if starts.isdisjoint(start.parents))
    names = (name for start in outermost for name in browser.files(str(start)))
    return {
        name: os.lstat(f"{browser.top}/{name}").st_size // _BYTES_PER_TOKEN
        for name in fnmatch.filter(names, glob)
    }
