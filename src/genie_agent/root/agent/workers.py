"""Starts, binds and stops the workers: one for each thread, never shared or handed on."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Protocol

import structlog

from genie_agent.core.gates import MOST_PARTS
from genie_agent.root.agent.launchers import Launcher
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.wire.envelope import FRAME_SIZE, Body, Done, Refused
from genie_agent.wire.server import Table, serve_connection
from genie_agent.wire.worker import (
    Assignment,
    Complete,
    Completion,
    GiveUp,
    NextAssignment,
    ToolUsed,
    UseTool,
)

log = structlog.get_logger()


class WorkerLost(Exception):
    pass


class Job(Protocol):
    """Root's side of one assignment."""

    assignment: Assignment
    finished: asyncio.Future[None]

    async def complete(self, request: Complete) -> Completion: ...
    async def use_tool(self, request: UseTool) -> ToolUsed: ...
    async def give_up(self, request: GiveUp) -> Done: ...


class Worker:
    def __init__(self, launch: Launcher) -> None:
        self._assignments: asyncio.Queue[Assignment] = asyncio.Queue()
        self._jobs: dict[int, Job] = {}
        self.life = asyncio.create_task(self._live(launch))

    async def work(self, job: Job) -> None:
        self._jobs[job.assignment.agent] = job
        self._assignments.put_nowait(job.assignment)
        try:
            await asyncio.wait([job.finished, self.life], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.stop()  # It is in the middle of a job that nobody wants.
            raise
        finally:
            del self._jobs[job.assignment.agent]
        if not job.finished.done():
            raise WorkerLost
        if error := job.finished.exception():
            if job.assignment.agent == 0:  # A part's error reaches the lead's job first.
                self.stop()
            raise error

    def stop(self) -> None:
        self.life.cancel()

    @property
    def usable(self) -> bool:
        return not (self.life.done() or self.life.cancelling())

    def _during_job(self, method: str) -> Callable[..., Awaitable[Body]]:
        async def handle(request: Complete | UseTool | GiveUp) -> Body:
            job = self._jobs.get(request.agent)
            if job is None or job.finished.done():
                raise Refused("no_assignment", "there is no turn to work on")
            try:
                reply: Body = await getattr(job, method)(request)
            except CannotRecord as error:  # Not the worker's to work around.
                job.finished.set_exception(error)
                raise
            return reply

        return handle

    async def _next_assignment(self, _request: NextAssignment) -> Assignment:
        return await self._assignments.get()

    async def _live(self, launch: Launcher) -> None:
        table: Table = {
            NextAssignment: self._next_assignment,
            Complete: self._during_job("complete"),
            UseTool: self._during_job("use_tool"),
            GiveUp: self._during_job("give_up"),
        }
        async with launch() as connection:
            reader, writer = await asyncio.open_unix_connection(sock=connection, limit=FRAME_SIZE)
            await serve_connection(reader, writer, table, in_flight=MOST_PARTS + 2)
            log.warning("worker lost")


class Workers:
    def __init__(self, launch: Launcher, idle_s: float, most_idle: int) -> None:
        self._launch = launch
        self._idle_s = idle_s
        self._most_idle = most_idle
        self._alive: set[Worker] = set()
        self._bound: dict[str, Worker] = {}
        self._idle: dict[str, asyncio.TimerHandle] = {}
        # Started ahead and bound to nothing yet, so that a new thread need not wait for a jail.
        self._spare: Worker | None = self._start()

    def __len__(self) -> int:
        return len(self._bound)

    def acquire(self, thread: str) -> Worker:
        if timer := self._idle.pop(thread, None):
            timer.cancel()
        worker = self._bound.get(thread)
        if not (worker and worker.usable):
            worker, self._spare = self._spare, None
        if not (worker and worker.usable):
            worker = self._start()
        self._bound[thread] = worker
        return worker

    def release(self, thread: str) -> None:
        if thread in self._bound and thread not in self._idle:
            loop = asyncio.get_running_loop()
            self._idle[thread] = loop.call_later(self._idle_s, self.stop, thread)
        if len(self._idle) > self._most_idle:
            self.stop(next(iter(self._idle)))
        if not (self._spare and self._spare.usable):
            self._spare = self._start()

    def stop(self, thread: str) -> None:
        if timer := self._idle.pop(thread, None):
            timer.cancel()
        if worker := self._bound.pop(thread, None):
            worker.stop()

    async def close(self) -> None:
        lives = [worker.life for worker in self._alive]
        for life in lives:
            life.cancel()
        with contextlib.suppress(ValueError):  # None was alive.
            await asyncio.wait(lives)

    def _start(self) -> Worker:
        worker = Worker(self._launch)
        self._alive.add(worker)

        def ended(life: asyncio.Task[None]) -> None:
            self._alive.discard(worker)
            if not life.cancelled() and (error := life.exception()):
                log.error("worker failed to start", cause=repr(error))

        worker.life.add_done_callback(ended)
        return worker
