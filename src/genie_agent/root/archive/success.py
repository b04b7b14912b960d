"""How the latest questions went, and which errors want a rule or a note."""

import asyncio
from collections import Counter, defaultdict

import re2

from genie_agent.core.text import head, one_line, printable
from genie_agent.root.ledger import events
from genie_agent.root.ledger.store import Ledger
from genie_agent.wire.notes import Success, UncoveredError
from genie_agent.wire.post import EvalEvidence, FixEvidence, NoteEvidence, Post

_ANSWERS_READ = 1000
_ERRORS_SHOWN = 10
_ERROR = re2.compile(r"(?m)^\s*error: *(\S.*)")
# Names, paths and numbers differ between two askers who have the same error.
_PARTICULARS = re2.compile(r"""\B['`"][^'"]*['"]|«[^»]*»|\S*/\S+|\S+\.nix\S*|\b\d+\b""")


def error_kind(stderr: str) -> str:
    """Nix names the cause last."""
    causes = _ERROR.findall(stderr) or ["no message"]
    general = "…".join(_PARTICULARS.split(head(causes[-1], 1000)))
    return head(one_line(printable(general)), 120)


async def read_success(ledger: Ledger) -> Success:
    """It reads the posts, so erased and archived questions do not count."""
    counts: Counter[str] = Counter()
    threads_by_error: defaultdict[str, list[str]] = defaultdict(list)
    latest = ledger.views.outcomes.latest(_ANSWERS_READ)
    # Accepting the expert's review counts for the question too.
    accepted = {turn for _, turn, _, outcome in latest if outcome == "adopted"}
    for position, turn, kind, _ in latest:
        await asyncio.sleep(0)
        record = ledger.at(position, events.Posted)
        if kind != "answer" or not record.body:
            continue
        evidence = Post(**record.body).evidence or []
        first = next((each for each in evidence if isinstance(each, EvalEvidence)), None)
        failed = first and first.result.exit and not (first.result.limit_hit or first.unfetched)
        fixes = [each for each in evidence if isinstance(each, FixEvidence)]
        repaired = any(fix.verified for fix in fixes)
        escalations = ledger.read(record.thread, events.Escalated, after=position)
        counts["questions"] += 1
        counts["reproduced"] += bool(failed or repaired)
        counts["repaired"] += repaired
        counts["accepted"] += turn in accepted
        counts["escalated"] += any(each.event.draft == position for each in escalations)
        has_rule = repaired or any(fix.choice for fix in fixes)
        has_note = any(isinstance(each, NoteEvidence) for each in evidence)
        if first and failed and not (has_rule or has_note):
            threads_by_error[error_kind(first.result.stderr_tail)].append(record.thread)
    commonest = sorted(threads_by_error.items(), key=lambda each: -len(each[1]))[:_ERRORS_SHOWN]
    errors = [UncoveredError(error=x, count=len(ids), thread=ids[0]) for x, ids in commonest]
    return Success(**counts, uncovered_errors=errors)
