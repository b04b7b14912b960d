"""Why a thread's turns went as they did, from its record."""

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import Any

from genie_agent.cli.link import call_if_running, query

Event = dict[str, Any]

# The time before each of these was spent on the stage that it ends.
_STAGES = {
    "TurnStarted": "waiting",
    "MessageAdmitted": "guard-in",
    "MessageRejected": "guard-in",
    "ModelCalled": "model",
    "StepTaken": "tools",
    "Posted": "checks and guard-out",
    "ExpertReplied": "expert",
    "Delivered": "delivery",
}


def run(arguments: Namespace) -> int:
    events = query(arguments.config, "read_log", {"thread": arguments.thread})["events"]
    status = call_if_running(arguments.config, "read_status", {}) or {"daemons": {"root": "down"}}
    print("Health:", ", ".join(f"{name} {state}" for name, state in status["daemons"].items()))
    turns: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        turns[event["position"] if "key" in event["facts"] else event["turn"]].append(event)
    for position, own in turns.items():
        if any(event["event"] == "TurnStarted" for event in own):
            print(f"\nTurn {position}, at {own[0]['at'][:19]}Z")
            print(*(f"  {line}" for line in _account(own)), sep="\n")
    return 0


def _account(events: list[Event]) -> Iterator[str]:
    def facts(kind: str) -> list[dict[str, Any]]:
        return [event["facts"] for event in events if event["event"] == kind]

    start, calls, decisions = facts("TurnStarted")[-1], facts("ModelCalled"), facts("PolicyDecided")
    estimated = sum(call["estimated"] for call in calls)
    yield (
        f"Budget     {start['level']}: {len(facts('ModelAsked'))} of {start['calls']} calls, "
        f"{sum(call['tokens'] for call in calls):,} of {start['tokens']:,} tokens "
        f"({estimated} counts estimated), up to {start['seconds']:g} s"
    )
    routine = Counter(d["point"] for d in decisions if _is_routine(d))
    yield "Allowed    " + ", ".join(f"{point} x{count}" for point, count in routine.items())
    for d in decisions:
        if not _is_routine(d):
            yield f"Decision   {d['point']}: {d['effect']} {d['rule']} {d['facts']}"
    for step in facts("StepTaken"):
        who = "root" if step["by_root"] else f"part {step['part']}" if step["part"] else "the lead"
        yield f"Tool       {step['tool']}, by {who}{', failed' if step['failed'] else ''}"
    yield from (
        f"Part       {p['part']} ({p['skill']}): {p['outcome']}" for p in facts("PartEnded")
    )
    yield from (f"Verifier   {check['outcome']}" for check in facts("DraftVerified"))
    yield from (f"Escalated  to {e['tier']}: {e['reason']}" for e in facts("Escalated"))
    yield from (f"Incident   {incident['what']}" for incident in facts("Incident"))
    yield from (f"Review     {review['text']}" for review in facts("Reviewed"))
    yield "Time       " + ", ".join(f"{stage} {s:.2f} s" for stage, s in _times(events).items())


def _is_routine(decision: dict[str, Any]) -> bool:
    return decision["effect"] == "allow" and not decision["point"].startswith("gate_")


def _times(events: list[Event]) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)
    for before, after in pairwise([events[0], *(e for e in events if e["event"] in _STAGES)]):
        lapse = datetime.fromisoformat(after["at"]) - datetime.fromisoformat(before["at"])
        spent[_STAGES[after["event"]]] += lapse.total_seconds()
    return spent
