"""Root's requests, and each conversation's life: review in order, deliver, and at last archive."""

import asyncio
import base64
import contextlib
import ctypes
from functools import partial
from pathlib import PurePosixPath
from weakref import WeakValueDictionary

import structlog

from genie_agent.config.limits import Limits
from genie_agent.config.values import KIB
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable, without_middle
from genie_agent.daemon.tasks import TasksByKey
from genie_agent.dispatcher.journal import DiskFull, Journal, when_there_is_room
from genie_agent.dispatcher.reviewer import Reviewer
from genie_agent.dispatcher.workspace import Given, steers_claude
from genie_agent.net.backoff import pauses
from genie_agent.wire import expert as wire
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Body, Done, Refused
from genie_agent.wire.files import File
from genie_agent.wire.server import Table
from genie_agent.wire.unpack import check_paths, check_size

log = structlog.get_logger()

_LINE_SIZE = 32 * KIB
_LONGEST_PAUSE_S = 60


class Conversations:
    def __init__(
        self,
        journal: Journal,
        reviewer: Reviewer,
        root: Client,
        redactor: Redactor,
        limits: Limits,
        archive_after_s: float,
    ) -> None:
        self._journal = journal
        self._reviewer = reviewer
        self._root = root
        self._redactor = redactor
        self._limits = limits
        self._archive_after_s = archive_after_s
        self._tasks = TasksByKey(self._tend)
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._watched: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        # A `forget` must not overtake an escalation whose files are still being redacted.
        self._in_order = asyncio.Lock()
        self.table: Table = {
            wire.Escalate: self._escalate,
            wire.Forget: self._forget,
            wire.Watch: self._watch,
            wire.ReadExpertHealth: self._health,
        }
        for thread in journal.threads():
            self._tasks.ensure(thread)

    async def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        await self._tasks.close()

    async def _escalate(self, request: wire.Escalate, key: str) -> Done:
        async with self._in_order:
            if not self._journal.has_seen(request.thread, key):
                sent = request.files
                files = None if sent is None else await asyncio.to_thread(self._decode, sent)
                text = self._redactor.redact(request.text)
                self._journal.accept(request.thread, key, text, request.deadline, files)
                self._tasks.ensure(request.thread)
        return Done()

    def _decode(self, files: list[File]) -> dict[str, Given]:
        check_size(files, self._limits)
        check_paths([file.path for file in files])
        decoded = {}
        for file in files:
            try:
                data = self._redactor.redact_file(base64.b64decode(file.base64, validate=True))
            except ValueError:
                raise Refused("invalid", "cannot store the files: a file is malformed") from None
            if not steers_claude(file.path):
                decoded[str(PurePosixPath(file.path))] = Given(file.type, data)
        return decoded

    async def _forget(self, request: wire.Forget) -> Done:
        async with self._in_order:
            self._tasks.cancel(request.thread)
            self._stop_timer(request.thread)
            self._journal.forget(request.thread)
            self._announce(request.thread)
        return Done()

    async def _watch(self, request: wire.Watch) -> wire.Watched:
        while True:
            lines = self._journal.lines(request.thread, request.after)
            next = max(lines, default=request.after)
            unread = self._journal.lines(request.thread, next)
            working = bool(unread or self._journal.oldest(request.thread))
            if lines or not working:
                return wire.Watched(lines=list(lines.values()), next=next, working=working)
            change = self._watched.setdefault(request.thread, asyncio.Event())
            await change.wait()

    async def _health(self, _request: wire.ReadExpertHealth) -> wire.ExpertHealth:
        outage = self._reviewer.outage
        return wire.ExpertHealth(
            conversations=len(self._journal.threads()),
            running=self._reviewer.running,
            unavailable_until=outage.until if outage else None,
        )

    async def _tend(self, thread: str) -> None:
        """Every step starts from the journal, so a restart needs no other recovery."""
        self._stop_timer(thread)
        while (used_at := self._journal.used_at(thread)) is not None:
            escalation = self._journal.oldest(thread)
            if escalation and escalation.reply:
                reply = wire.ExpertReply.model_validate_json(escalation.reply)
                await self._tell(reply, escalation.key)
                await when_there_is_room(partial(self._journal.delivered, escalation))
                self._announce(thread)
            elif escalation:
                await self._reviewer.settle(escalation, partial(self._note, thread))
                _return_free_memory()
            elif (left_s := used_at + self._archive_after_s - self._journal.steady.now()) > 0:
                loop = asyncio.get_running_loop()
                self._timers[thread] = loop.call_later(left_s, self._tasks.ensure, thread)
                return
            else:
                await self._archive(thread, key=f"{thread}:archive:{used_at}")

    async def _archive(self, thread: str, key: str) -> None:
        transcript = self._journal.transcript(thread)
        await self._tell(wire.ArchiveTranscript(thread=thread, transcript=transcript), key)

        def remove() -> None:
            if self._journal.oldest(thread) is None:  # One may have come meanwhile.
                self._journal.archived(thread)

        await when_there_is_room(remove)

    async def _tell(self, report: Body, key: str) -> None:
        waits = pauses(0.1, _LONGEST_PAUSE_S)
        while True:
            try:
                await self._root.call(report, Done, key)
                return
            except Refused as refusal:
                log.warning("root refused", kind=report.kind, code=refusal.code)
            await asyncio.sleep(next(waits))

    def _note(self, thread: str, text: str) -> None:
        line = without_middle(self._redactor.redact(printable(text)), _LINE_SIZE)
        with contextlib.suppress(DiskFull):  # A review is worth more than a line about it.
            self._journal.add_line(thread, line)
        self._announce(thread)

    def _announce(self, thread: str) -> None:
        if change := self._watched.pop(thread, None):
            change.set()

    def _stop_timer(self, thread: str) -> None:
        if timer := self._timers.pop(thread, None):
            timer.cancel()


def _return_free_memory() -> None:
    """glibc would hold on to what a large worktree took. musl has no need, and no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
