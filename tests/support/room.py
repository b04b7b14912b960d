"""Plays genie-matrix's end of both sockets, so that a test can say exactly what root hears."""

import base64
import itertools

from genie_agent.wire import matrix
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done, Refused
from support.daemons import until

ROOM = matrix.Room(id="!room", entry="#nix:example.org")


def matrix_settings(site, **changes):
    return {
        "homeserver": "http://127.0.0.1:1",
        "user_id": "@genie:example.org",
        "token_file": site.secret("token", "unused"),
        "rooms": [ROOM.entry],
        "admission": "public",
        "pause_s": 0,
        "progress_after_s": 600,
    } | changes


class RoomEnd:
    def __init__(self, genie):
        self.genie = genie
        self.client = Client(genie.site.run_dir / "channel.sock")
        self.lines = []
        self.files = {}
        self.delivered = {}
        self.other_requests = []
        self.failures = []
        self._ids = (f"$e{number}" for number in itertools.count())
        self.table = {
            matrix.Deliver: self._deliver,
            matrix.TellOwner: self._deliver,
            matrix.MarkSeen: self._note,
            matrix.SetTyping: self._note,
            matrix.ShowProgress: self._note,
            matrix.ReadRoom: self._read,
            matrix.Download: self._download,
        }

    @property
    def posts(self):
        return [sent.post for sent in self.delivered.values() if isinstance(sent, matrix.Deliver)]

    def thread(self, anchor):
        views = self.genie.parts.ledger.views
        return views.thread(views.thread_on(ROOM.id, anchor))

    def write(self, sender, text, file=None, speaker=None):
        """A message that the channel does not report."""
        attachment = file and matrix.Attachment(name=file[0])
        line = matrix.ChatMessage(
            event=next(self._ids), sender=sender, text=text, attachment=attachment, speaker=speaker
        )
        self.lines.append(line)
        self.files[line.event] = file and file[1]
        return line

    async def say(self, sender, text, thread=None, *, mention=None, file=None, wait=True, **fields):
        """Mentions the bot unless it is in a thread. Returns the event's id."""
        line = self.write(sender, text, file, fields.pop("speaker", None))
        addressed = thread is None if mention is None else mention
        fields = {"room": ROOM, "thread_root": thread} | fields
        await self.send(
            matrix.RoomMessage(line=line, addressed=addressed, **fields), wait, line.event
        )
        return line.event

    async def react(self, sender, emoji):
        """Reacts to the latest answer."""
        target = [key for key, sent in self.delivered.items() if sent.post.kind == "answer"][-1]
        await self.send(matrix.RoomReaction(room=ROOM, sender=sender, target=target, emoji=emoji))

    async def send(self, request, wait=True, key=None):
        await self.client.call(request, Done, key or next(self._ids))
        if wait:
            await self.settle()

    async def settle(self):
        views = self.genie.parts.ledger.views
        await until(lambda: not views.pending_by_thread() and not views.undelivered())

    async def _deliver(self, request, key):
        if self.failures:
            raise Refused(self.failures.pop(0), "as the test asked")
        self.delivered.setdefault(key, request)
        return matrix.Delivered(events=[key])

    async def _note(self, request, _key=None):
        self.other_requests.append(request)
        return Done()

    async def _read(self, request):
        self.other_requests.append(request)
        lines = [
            line for line in self.lines if request.what != "event" or line.event == request.event
        ]
        return matrix.RoomLines(lines=lines[-request.limit :])

    async def _download(self, request):
        self.other_requests.append(request)
        data = self.files[request.event]
        if len(data) > request.size_max:
            raise Refused("too_large", "over size_max")
        return matrix.Downloaded(base64=base64.b64encode(data).decode())
