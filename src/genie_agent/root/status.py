"""Root's report on itself and on the daemons around it."""

import asyncio
import os
import time

from genie_agent.core.trust import Tier
from genie_agent.root.experts.decision import DAY_S
from genie_agent.root.parts import Parts
from genie_agent.sandbox.host import BASELINE
from genie_agent.wire.envelope import Refused
from genie_agent.wire.expert import ExpertHealth, ReadExpertHealth
from genie_agent.wire.matrix import Health, ReadHealth
from genie_agent.wire.operator import ReadStatus, Status

Report = tuple[str, dict[str, int]]

_PATIENCE_S = 1
_LEDGER_PATIENCE_S = 3


async def read_status(parts: Parts, _request: ReadStatus) -> Status:
    problem = await parts.ledger.health.problem(_LEDGER_PATIENCE_S)
    if problem:
        reports: dict[str, Report] = {"root": (problem, {})}
    else:
        parts.ledger.empty_the_log()  # The check may have been in an erasure's way.
        reports = {"root": _root(parts)}
    reports["guard"] = "up" if await parts.guard.is_up() else "down", {}
    if parts.config.matrix:
        reports["matrix"] = await _matrix(parts)
    for tier in () if problem else parts.dispatchers:
        reports[f"dispatcher@{tier}"] = await _dispatcher(parts, tier)
    jail = f"bubblewrap; memory by {parts.sandbox.memory_enforcer}"
    return Status(
        healthy=all(state == "up" for state, _ in reports.values()),
        pid=os.getpid(),
        daemons={name: state for name, (state, _) in reports.items()},
        isolation=jail if parts.sandbox.jailed else BASELINE,
        model=parts.model.model.id,
        queues={name: count for _, counts in reports.values() for name, count in counts.items()},
    )


def _root(parts: Parts) -> Report:
    views = parts.ledger.views
    pending = views.pending_by_thread()
    return "up", {
        "active_threads": len(pending),
        "unanswered_messages": sum(pending.values()),
        "waiting_for_model": parts.model.slots.waiting,
        "waiting_for_evaluation": parts.evaluator.slots.waiting,
        "workers": len(parts.workers),
        "undelivered_posts": len(views.undelivered()),
        "open_waits": len(views.open_waits()),
    }


async def _matrix(parts: Parts) -> Report:
    try:
        health = await parts.rooms.ask(ReadHealth(), Health, _PATIENCE_S)
    except Refused:
        return "down", {}
    counts = {"rooms": health.rooms, "undecryptable_events": health.undecryptable}
    return "up" if health.syncing else "not syncing", counts


async def _dispatcher(parts: Parts, tier: Tier) -> Report:
    today = [to for to, _ in parts.ledger.views.escalations_since(parts.ledger.clock() - DAY_S)]
    left = parts.config.experts.by_tier[tier].daily_cap - today.count(tier)
    counts = {f"{tier}_reviews_left": max(left, 0)}
    try:
        async with asyncio.timeout(_PATIENCE_S):
            health = await parts.dispatchers[tier].call_once(ReadExpertHealth(), ExpertHealth)
    except (OSError, Refused):
        return "down", counts
    counts[f"{tier}_experts_running"] = health.running
    if until := health.unavailable_until:
        return f"unavailable until {time.strftime('%F %R %Z', time.localtime(until))}", counts
    return "up", counts
