"""The operator's socket: the terminal as a channel, and questions about root itself."""

from functools import partial

from genie_agent.config.values import is_mxid
from genie_agent.root import inbound, owner, queries, waits
from genie_agent.root.governor import changes
from genie_agent.root.incoming import Incoming
from genie_agent.root.ledger.events import PackageSent, Posted
from genie_agent.root.memory.curation import Curation
from genie_agent.root.parts import Parts
from genie_agent.root.status import read_status
from genie_agent.wire import operator, policy
from genie_agent.wire.envelope import Refused
from genie_agent.wire.expert import Watch, Watched
from genie_agent.wire.post import Post
from genie_agent.wire.server import Table


class Terminal:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @property
    def table(self) -> Table:
        parts = self._parts
        return {
            **Curation(parts).table,
            operator.Ask: self._ask,
            operator.Follow: self._follow,
            Watch: self._watch,
            policy.ListChanges: partial(changes.list_changes, parts.ledger),
            policy.DecideChange: partial(changes.decide, parts),
            policy.ReadInbox: partial(owner.read_inbox, parts.ledger),
            operator.ReadStatus: partial(read_status, parts),
            operator.ReadLog: partial(queries.read_log, parts.ledger, parts.archivist),
            operator.ReadStats: partial(queries.read_stats, parts.ledger),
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
            with_expert = bool(ledger.views.open_waits(request.thread, waits.EXPERT))
            in_flight = with_expert or bool(ledger.views.pending(request.thread))
            progress = activity.progress(request.thread) or (
                "Asking the expert" if with_expert else ""
            )
            if posts or not in_flight or request.progress not in (None, progress):
                return operator.Update(posts=posts, progress=progress, in_flight=in_flight)
            await activity.next_change(request.thread)

    async def _watch(self, request: Watch) -> Watched:
        sent = self._parts.ledger.read(request.thread, PackageSent)
        dispatcher = self._parts.dispatchers.get(sent[-1].event.tier) if sent else None
        if dispatcher is None:
            raise Refused("no_thread", f"thread {request.thread} has not gone to an expert")
        try:
            return await dispatcher.call_once(request, Watched)
        except OSError:
            raise Refused("unavailable", "that thread's dispatcher is not running") from None
