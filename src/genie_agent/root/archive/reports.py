"""Reports drawn from past threads, wherever their text lies. They need no model."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

from genie_agent.core.text import one_line, printable, without_middle
from genie_agent.root.archive.archivist import Archivist
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.archive.success import read_success
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import Ledger
from genie_agent.wire import notes
from genie_agent.wire.envelope import Refused
from genie_agent.wire.operator import Log, ReadLog, ReadStats, Stats
from genie_agent.wire.post import Post

_UNCOVERED_SHOWN = 20
_UNCOVERED_TRIED = 100
_PAGE_THREADS = 200
_PAGE_SIZE = 1024 * 1024


async def with_text(
    ledger: Ledger, archivist: Archivist, thread: str, *kinds: type[Event]
) -> list[Record[Event]]:
    """The records whose text has not been erased. Raises ArchiveError."""
    archived = await archivist.archived_bodies(thread)
    state = ledger.views.archive_states.of(thread)
    if state.in_ledger or state.collected_at is None:
        # The archive may be behind on an erasure, which bringing the thread back repeats.
        await archivist.bring_back(thread)
        archived = {}
    found = ledger.read(thread, *kinds)
    whole = (each.with_body(each.body or archived.get(each.position, {})) for each in found)
    return [record for record in whole if record.body]


async def read_outcomes(
    ledger: Ledger, archivist: Archivist, _request: notes.ReadOutcomes
) -> notes.OutcomeReport:
    outcomes, unreadable = ledger.views.outcomes, 0
    uncovered: list[notes.Uncovered] = []
    for answer, thread, turn in outcomes.uncovered(_UNCOVERED_TRIED):
        if len(uncovered) + unreadable >= _UNCOVERED_SHOWN:
            break
        if unreadable and ledger.views.archive_states.of(thread).collected_at:
            unreadable += 1  # Each further try could take the store's whole timeout.
            continue
        try:
            admitted = await with_text(ledger, archivist, thread, events.MessageAdmitted)
        except ArchiveError:
            unreadable += 1
            continue
        if text := "".join(each.body["text"] for each in admitted if each.turn == turn):
            question = one_line(printable(without_middle(text, 300)))
            outcome = outcomes.of(answer)
            uncovered.append(notes.Uncovered(thread=thread, outcome=outcome, question=question))

    def groups(by: str) -> list[notes.OutcomeGroup]:
        return [notes.OutcomeGroup(**row) for row in outcomes.grouped(by)]

    return notes.OutcomeReport(
        latest=await read_success(ledger),
        by_kind=groups("kind"),
        by_week=groups("week"),
        by_confidence=groups("confidence"),
        uncovered=uncovered,
        unreadable=unreadable,
    )


async def export(ledger: Ledger, archivist: Archivist, request: notes.Export) -> notes.Exported:
    page, size = [], 0
    for thread in ledger.views.threads_after(request.after, _PAGE_THREADS):
        try:
            said = await with_text(ledger, archivist, thread, events.MessageReceived, events.Posted)
            page.append(notes.Transcript(thread=thread, text=await _entries(ledger, said)))
        except ArchiveError as error:
            page.append(notes.Transcript(thread=thread, text="", problem=str(error)))
        if (size := size + len(page[-1].text)) > _PAGE_SIZE:
            break
        await asyncio.sleep(0)
    return notes.Exported(transcripts=page)


async def _entries(ledger: Ledger, records: Sequence[Record[Event]]) -> str:
    entries = []
    for record in records:
        entries.append(_entry(ledger, record))
        await asyncio.sleep(0)
    return "".join(entries)


def _entry(ledger: Ledger, record: Record[Event]) -> str:
    if isinstance(event := record.event, events.MessageReceived):
        speaker, text = event.sender, record.body_of(event)["text"]
    else:
        post = Post(**record.body)
        is_answer = post.kind in ("answer", "expert_review")
        outcome = f", {ledger.views.outcomes.of(record.position)}" if is_answer else ""
        speaker, text = f"Genie ({post.kind}{outcome})", post.text
    # Indented, so that no text can pass for another speaker's line.
    lines = "".join(f"    {line}".rstrip() + "\n" for line in printable(text).splitlines())
    time = datetime.fromtimestamp(record.at, UTC)
    return f"{time:%Y-%m-%dT%H:%M:%SZ} {one_line(printable(speaker))}\n{lines}\n"


async def read_log(ledger: Ledger, archivist: Archivist, request: ReadLog) -> Log:
    records: list[Record[Event]] = ledger.read(request.thread)
    if not records:
        raise Refused("no_thread", f"there is no thread {request.thread}")
    try:
        archived = await archivist.archived_bodies(request.thread)
    except ArchiveError as error:
        raise Refused("archive", f"its text is in the archive, which fails: {error}") from None
    whole = (each.with_body(each.body or archived.get(each.position, {})) for each in records)
    return Log(events=[record.as_json() for record in whole])


async def read_stats(ledger: Ledger, _request: ReadStats) -> Stats:
    return Stats(tallies=ledger.views.tallies.all())
