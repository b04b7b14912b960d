"""What the owner can do with notes, over the operator's socket."""

import asyncio
from pathlib import Path

from genie_agent.config.community import DOCUMENT_BANKS
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable
from genie_agent.core.trust import PUBLIC, TRUSTED, Tier
from genie_agent.root.knowledge import distilling, note_folders
from genie_agent.root.knowledge.documents import Documents
from genie_agent.root.knowledge.library import Library
from genie_agent.root.ledger import events
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.learned import LearnedNote
from genie_agent.root.ledger.store import Ledger
from genie_agent.wire import notes
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.server import Table


class Curation:
    def __init__(
        self, ledger: Ledger, library: Library, documents: Documents, redactor: Redactor
    ) -> None:
        self._ledger = ledger
        self._views = ledger.views
        self._library = library
        self._documents = documents
        self._redactor = redactor
        self._adding = asyncio.Lock()
        self.table: Table = {
            notes.ListNotes: self._list,
            notes.ShowNote: self._show,
            notes.EditNote: self._edit,
            notes.ApproveNote: self._approve,
            notes.RejectNote: self._reject,
            notes.AddDocuments: self._add,
            notes.RemoveDocuments: self._remove,
        }

    async def _list(self, _request: notes.ListNotes) -> notes.NoteList:
        learned, library = self._views.learned, self._library
        summaries = []
        for note in learned.in_state("candidate") + learned.in_state("approved"):
            summaries.append(self._summary(note, _read(library.folders.file_of(note))))
            await asyncio.sleep(0)
        await library.indexed()
        banks = [
            notes.BankSummary(name=name, scope=scope, notes=library.size_of(name))
            for name, scope in library.scopes.items()
        ]
        return notes.NoteList(notes=summaries, banks=banks)

    async def _show(self, request: notes.ShowNote) -> notes.ShownNote:
        return self._shown(request.id)

    async def _edit(self, request: notes.EditNote) -> notes.ShownNote:
        note = self._kept(request.id)
        history = History(self._ledger, note.thread)
        text = self._redactor.redact(printable(request.text.removeprefix("\ufeff")))
        if not text.strip():
            raise Refused("invalid", "the note is empty; to remove it, use `genie notes reject`")
        file = self._library.folders.file_of(note)
        note_folders.write(file, distilling.with_source(history, note, text))
        history.record(events.NoteEdited(note.id))
        await self._library.indexed()
        return self._shown(note.id)

    async def _approve(self, request: notes.ApproveNote) -> notes.ShownNote:
        note = self._kept(request.id)
        # A repeat without a scope must not widen the one that was chosen.
        asked = request.scope or note.scope or PUBLIC
        scope: Tier = TRUSTED if TRUSTED in (asked, self._widest_scope(note)) else PUBLIC
        with self._ledger.transaction(durable=True):
            History(self._ledger, note.thread).record(events.NoteApproved(note.id, scope))
        await self._library.indexed()
        return self._shown(note.id)

    async def _reject(self, request: notes.RejectNote) -> Done:
        note = self._views.learned.find(request.id)
        if note is None or note.state != "dropped":
            note = self._kept(request.id)
            distilling.drop(History(self._ledger, note.thread), note, "rejected")
        return Done()

    async def _add(self, request: notes.AddDocuments) -> notes.DocumentsAdded:
        async with self._adding:
            return await self._documents.add(request)

    async def _remove(self, request: notes.RemoveDocuments) -> Done:
        bank, folders = DOCUMENT_BANKS + request.name, self._library.folders
        async with self._adding:
            if bank not in folders.banks():
                raise Refused("no_note", f"there is no bank {bank}; see `genie notes list`")
            for scope in (PUBLIC, TRUSTED):
                folders.documents(request.name, scope).unlink(missing_ok=True)
            self._library.refresh([bank])
        await self._library.indexed()
        return Done()

    def _kept(self, id: int) -> LearnedNote:
        note = self._views.learned.find(id)
        if note is None or note.state not in ("candidate", "approved"):
            raise Refused("no_note", f"there is no note {id}; see `genie notes list`")
        return note

    def _widest_scope(self, note: LearnedNote) -> Tier:
        thread = self._views.thread(note.thread)
        return TRUSTED if thread.trusted or thread.fell_at is not None else PUBLIC

    def _shown(self, id: int) -> notes.ShownNote:
        note = self._kept(id)
        text = _read(self._library.folders.file_of(note))
        return notes.ShownNote(note=self._summary(note, text), text=text)

    def _summary(self, note: LearnedNote, text: str) -> notes.NoteSummary:
        return notes.NoteSummary(
            id=note.id,
            state="approved" if note.scope else "candidate",
            scope=note.scope or self._widest_scope(note),
            thread=note.thread,
            outcome=self._views.outcomes.of(note.id),
            title=text.partition("\n")[0].lstrip("# ")[:200],
        )


def _read(file: Path) -> str:
    try:
        return printable(file.read_text(encoding="utf-8-sig", errors="replace"))
    except FileNotFoundError:
        return "(its file has been deleted)"
