"""Root's side of Matrix: what rooms' events mean, and what genie-matrix is asked to do."""

import base64
import contextlib

from genie_agent.config.schema import Config
from genie_agent.core import relayed
from genie_agent.root.channels.matrix.delivery import Delivery, has_owner
from genie_agent.root.channels.matrix.events import RoomEvents, as_incoming
from genie_agent.root.channels.matrix.link import RoomLink
from genie_agent.root.channels.matrix.presence import Presence
from genie_agent.root.channels.matrix.progress import Progress
from genie_agent.root.intake.admission import Admission
from genie_agent.root.intake.channel import Channel, Report, Scope
from genie_agent.root.intake.incoming import Incoming, Place
from genie_agent.root.ledger.events.base import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.activity import Activity
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import Download, Downloaded, Health, ReadHealth, ReadRoom, RoomLines
from genie_agent.wire.server import is_account, listen

_RECENT = 20
_PATIENCE_S = 1


class Matrix(Channel):
    name = "matrix"

    @staticmethod
    def reaches_owner(config: Config) -> bool:
        return has_owner(config)

    @staticmethod
    def is_configured(config: Config) -> bool:
        return config.matrix is not None

    def __init__(
        self, *, settings: Settings, ledger: Ledger, admission: Admission, activity: Activity
    ) -> None:
        self._settings = settings
        self._link = RoomLink(settings.config.matrix_socket)
        self._delivery = Delivery(settings, ledger, self._link)
        self._presence = Presence(ledger, self._link, activity)
        self._progress = Progress(settings, ledger, self._link, activity)
        self._events = RoomEvents(settings, ledger, admission)

    async def start(self, stack: contextlib.AsyncExitStack) -> None:
        for each in (self._link, self._delivery, self._presence, self._progress, self._events):
            stack.push_async_callback(each.close)
        config = self._settings.config
        admits = is_account(config.account("matrix"))
        await stack.enter_async_context(listen(config.channel_socket, self._events.table, admits))

    def deliver(self, thread: str) -> None:
        self._delivery.tasks.ensure(thread)

    def deliver_anew(self, thread: str) -> None:
        """A post's key keeps it single."""
        self._delivery.tasks.cancel(thread)
        self.deliver(thread)

    def show_progress(self, record: Record[Event]) -> None:
        self._presence.show(record)
        self._progress.follow(record.thread)

    async def read(self, history: History, scope: Scope, event: str | None) -> list[Incoming]:
        thread, room = history.thread, history.thread.room or ""
        most = _RECENT if scope == "recent" else self._settings.config.limits.context_lines
        config, reader = self._settings.config, relayed.account_of(history.sender)
        request = ReadRoom(room=room, reader=reader, what=scope, event=event, limit=most)
        where = (room, thread.room_entry, thread.anchor or "")
        lines = (await self._link.ask(request, RoomLines)).lines
        return [as_incoming(config, x, thread.id, Place(*where, x.event, x.edit)) for x in lines]

    async def download(self, history: History, event: str, size_max: int) -> bytes:
        request = Download(room=history.thread.room or "", event=event, size_max=size_max)
        return base64.b64decode((await self._link.ask(request, Downloaded)).base64)

    async def report(self) -> Report:
        try:
            health = await self._link.ask(ReadHealth(), Health, _PATIENCE_S)
        except Refused:
            return "down", {}
        counts = {"rooms": health.rooms, "undecryptable_events": health.undecryptable}
        return "up" if health.syncing else "not syncing", counts


CHANNEL = Matrix
