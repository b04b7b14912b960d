"""Which thread a message belongs to, also where it stands in none."""

from dataclasses import dataclass

from genie_agent.root.intake.controls import Control
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, MessageReceived, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.wire.matrix import FILES_APART_S, REST_S, Room, RoomMessage


@dataclass(frozen=True)
class Conversations:
    settings: Settings
    ledger: Ledger

    def thread_of(self, request: RoomMessage, sender: str, control: Control | None) -> str | None:
        room, views = request.room, self.ledger.views
        if request.thread_root:
            root = self.record_of(room, request.thread_root)
            is_ours = root and (room.entry is None or getattr(root.event, "part_of", None))
            known = views.thread_on(room.id, request.thread_root)
            return known or (root.thread if root and is_ours else None)
        # Clients without threads reply instead.
        replied_to = self.record_of(room, request.replies_to) if request.replies_to else None
        if replied_to and (request.addressed or isinstance(replied_to.event, events.Posted)):
            return replied_to.thread
        if known := views.thread_on(room.id, request.line.event):
            return known
        position = views.last_question(sender, room.id, self.ledger.clock() - REST_S)
        if position is None or (request.replies_to and room.entry):
            return None
        last = self.ledger.at(position, MessageReceived)
        if control:
            return last.thread if control.follows or self._has_no_threads(room, sender) else None
        return last.thread if self._goes_on(request, sender, last) else None

    def reach_s(self, request: RoomMessage) -> float:
        """How old a question may be for this message to be another piece of it."""
        matrix = self.settings.config.matrix
        return request.line.reach_s if request.line.attachment or (matrix and matrix.pause_s) else 0

    def record_of(self, room: Room, event: str) -> Record[Event] | None:
        ledger = self.ledger
        position = ledger.views.position_in_room(room.id, event)
        record = None if position is None else ledger.at(position, Event)
        if record and isinstance(record.event, events.MessageDeclined):
            # An edit may have shortened it, and then it was taken after all.
            later = ledger.read(record.thread, MessageReceived, after=record.position)
            return next((each for each in later if each.event.room_event == event), record)
        return record

    def _has_no_threads(self, room: Room, sender: str) -> bool:
        matrix = self.settings.config.matrix
        return room.entry is None or (matrix is not None and matrix.is_bridged(sender))

    def _goes_on(self, request: RoomMessage, sender: str, last: Record[MessageReceived]) -> bool:
        config, views = self.settings.config, self.ledger.views
        if request.addressed and self._has_no_threads(request.room, sender):
            has_room = views.count_in(last.thread, "question") < config.limits.thread_questions
            return has_room and not views.thread(last.thread).closed
        pieces = History(self.ledger, last.thread, last.position).pieces()
        age_s = self.ledger.clock() - pieces[-1].at
        if request.addressed:  # These are the words for a file that came without any.
            is_wordless = all(each.body and not each.body["text"] for each in pieces)
            return is_wordless and age_s <= FILES_APART_S
        if last.position in views.pending(last.thread):
            return age_s <= self.reach_s(request)
        # Once it is answered, only the file that it lacked is still meant for Genie.
        had_files = self.ledger.latest(last.thread, events.FileShared) is not None
        return request.line.is_material and age_s <= FILES_APART_S and not had_files
