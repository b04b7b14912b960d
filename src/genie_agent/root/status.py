"""Root's report on itself and on the daemons around it."""

import asyncio
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass

from genie_agent.core.trust import Tier
from genie_agent.llm.client import ModelClient
from genie_agent.root.agent.workers import Workers
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.intake.channel import Channels, Report
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.escalation import DAY_S
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.guard import Guard
from genie_agent.root.posts.outages import Outages
from genie_agent.sandbox.host import BASELINE, Sandbox
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Refused
from genie_agent.wire.expert import ExpertHealth, ReadExpertHealth
from genie_agent.wire.operator import ReadStatus, Status

_PATIENCE_S = 1
_LEDGER_PATIENCE_S = 3


@dataclass(frozen=True)
class StatusReport:
    settings: Settings
    ledger: Ledger
    guard: Guard
    model: ModelClient
    sandbox: Sandbox
    workers: Workers
    evaluator: Evaluator
    channels: Channels
    dispatchers: Mapping[Tier, Client]
    outages: Outages

    async def read_status(self, _request: ReadStatus) -> Status:
        problem = await self.ledger.health.problem(_LEDGER_PATIENCE_S)
        if problem:
            reports: dict[str, Report] = {"root": (problem, {})}
        else:
            self.ledger.empty_the_log()  # The check may have been in an erasure's way.
            reports = {"root": self._root()}
        reports["guard"] = "up" if await self.guard.is_up() else "down", {}
        for part, outage in self.outages.current.items():
            if reports.get(part, ("up",))[0] == "up":
                reports[part] = f"down since {_local(outage.since)}: {outage.cause}", {}
        for name, channel in self.channels.items():
            if report := await channel.report():
                reports[name] = report
        for tier in () if problem else self.dispatchers:
            reports[f"dispatcher@{tier}"] = await self._dispatcher(tier)
        jail = f"bubblewrap; memory by {self.sandbox.memory_enforcer}"
        return Status(
            healthy=all(state == "up" for state, _ in reports.values()),
            pid=os.getpid(),
            daemons={name: state for name, (state, _) in reports.items()},
            isolation=jail if self.sandbox.jailed else BASELINE,
            model=self.model.model.id,
            queues={
                name: count for _, counts in reports.values() for name, count in counts.items()
            },
        )

    def _root(self) -> Report:
        views = self.ledger.views
        pending = views.pending_by_thread()
        return "up", {
            "active_threads": len(pending),
            "unanswered_messages": sum(pending.values()),
            "waiting_for_model": self.model.slots.waiting,
            "waiting_for_evaluation": self.evaluator.slots.waiting,
            "workers": len(self.workers),
            "undelivered_posts": len(views.undelivered()),
            "open_waits": len(views.open_waits()),
        }

    async def _dispatcher(self, tier: Tier) -> Report:
        today = [to for to, _ in self.ledger.views.escalations_since(self.ledger.clock() - DAY_S)]
        left = self.settings.config.experts.by_tier[tier].daily_cap - today.count(tier)
        counts = {f"{tier}_reviews_left": max(left, 0)}
        try:
            async with asyncio.timeout(_PATIENCE_S):
                health = await self.dispatchers[tier].call_once(ReadExpertHealth(), ExpertHealth)
        except (OSError, Refused):
            return "down", counts
        counts[f"{tier}_experts_running"] = health.running
        if until := health.unavailable_until:
            return f"unavailable until {_local(until)}", counts
        return "up", counts


def _local(at: float) -> str:
    return time.strftime("%F %R %Z", time.localtime(at))
