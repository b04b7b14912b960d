"""The operator's socket: the terminal as a channel, and questions about root itself."""

import contextlib
import os
from functools import partial

from genie_agent.config.values import is_mxid
from genie_agent.root import inbound, queries
from genie_agent.root.incoming import Incoming
from genie_agent.root.ledger.events import Posted
from genie_agent.root.parts import Parts
from genie_agent.sandbox.host import BASELINE
from genie_agent.wire import operator
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import Health, ReadHealth
from genie_agent.wire.post import Post
from genie_agent.wire.server import Table


class Terminal:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @property
    def table(self) -> Table:
        parts = self._parts
        return {
            operator.Ask: self._ask,
            operator.Follow: self._follow,
            operator.ReadStatus: self._status,
            operator.ReadLog: partial(queries.read_log, parts.ledger),
            operator.Recall: partial(queries.recall, parts.library),
            operator.Evaluate: queries.PublicEvaluations(
                parts.config, parts.redactor, parts.sandbox, parts.evaluator, parts.repositories
            ).evaluate,
        }

    async def _ask(self, request: operator.Ask, key: str) -> operator.Accepted:
        if request.speak_as is not None and not is_mxid(request.speak_as):
            raise Refused("invalid", "--as takes a full Matrix id, such as @name:example.org")
        message = Incoming(
            key=f"terminal:{key}",
            thread=request.thread,
            sender=request.speak_as or self._parts.config.owner_mxid,
            text=request.text,
            console=request.speak_as is None,
            flake=request.flake,
        )
        return operator.Accepted(position=await inbound.submit(self._parts, message) or 0)

    async def _follow(self, request: operator.Follow) -> operator.Update:
        ledger, activity = self._parts.ledger, self._parts.activity
        while True:
            posts = [
                operator.NumberedPost(position=r.position, in_reply_to=r.turn, post=Post(**r.body))
                for r in ledger.read(request.thread, Posted, after=request.after)
                if r.body
            ]
            in_flight = bool(ledger.views.pending(request.thread))
            progress = activity.progress(request.thread)
            if posts or not in_flight or request.progress not in (None, progress):
                return operator.Update(posts=posts, progress=progress, in_flight=in_flight)
            await activity.next_change(request.thread)

    async def _status(self, _request: operator.ReadStatus) -> operator.Status:
        parts = self._parts
        daemons = {"root": "up", "guard": "up" if await parts.guard.is_up() else "down"}
        counts: dict[str, int] = {}
        if parts.config.matrix:
            daemons["matrix"] = "down"
            with contextlib.suppress(Refused):
                health = await parts.rooms.ask(ReadHealth(), Health, patience_s=1)
                daemons["matrix"] = "up" if health.syncing else "not syncing"
                counts = {"rooms": health.rooms, "undecryptable_events": health.undecryptable}
        pending = parts.ledger.views.pending_by_thread()
        return operator.Status(
            healthy=set(daemons.values()) == {"up"},
            pid=os.getpid(),
            daemons=daemons,
            isolation=f"bubblewrap; memory by {parts.sandbox.memory_enforcer}"
            if parts.sandbox.jailed
            else BASELINE,
            model=parts.model.model.id,
            queues={
                "active_threads": len(pending),
                "unanswered_messages": sum(pending.values()),
                "waiting_for_model": parts.model.slots.waiting,
                "waiting_for_evaluation": parts.evaluator.slots.waiting,
                "workers": len(parts.workers),
                "undelivered_posts": len(parts.ledger.views.undelivered()),
                "open_waits": len(parts.ledger.views.open_waits()),
                **counts,
            },
        )
