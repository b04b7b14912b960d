"""The operator's socket, and the terminal as a channel."""

import contextlib
from dataclasses import dataclass
from functools import partial

from genie_agent.config.values import is_mxid
from genie_agent.root.intake.admission import Admission
from genie_agent.root.intake.channel import Channel
from genie_agent.root.intake.incoming import Incoming
from genie_agent.root.ledger import waits
from genie_agent.root.ledger.events import Posted
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.activity import Activity
from genie_agent.wire import operator
from genie_agent.wire.envelope import FRAME_SIZE, Refused
from genie_agent.wire.post import Post
from genie_agent.wire.server import Table, is_operator, listen


@dataclass(frozen=True, kw_only=True)
class Terminal(Channel):
    name = "terminal"

    settings: Settings
    ledger: Ledger
    admission: Admission
    activity: Activity
    # Those that concern no conversation.
    operator_requests: Table

    async def start(self, stack: contextlib.AsyncExitStack) -> None:
        config = self.settings.config
        if config.operator_group and not config.user:
            config.runtime_dir.chmod(0o711)
        table: Table = {
            **self.operator_requests,
            operator.Ask: self._ask,
            operator.Follow: self._follow,
        }
        admits = partial(is_operator, group=config.operator_group)
        snapshot_size = config.limits.worktree_size * 4 // 3 + config.limits.worktree_files * 256
        most = FRAME_SIZE + snapshot_size
        await stack.enter_async_context(listen(config.root_socket, table, admits, most, most))

    async def _ask(self, request: operator.Ask, key: str) -> operator.Accepted:
        if request.speak_as is not None and not is_mxid(request.speak_as):
            raise Refused("invalid", "--as takes a full Matrix id, such as @name:example.org")
        message = Incoming(
            channel=self.name,
            key=f"terminal:{key}",
            thread=request.thread,
            sender=request.speak_as or self.settings.config.owner_mxid,
            text=request.text,
            console=request.speak_as is None,
            flake=request.flake,
        )
        return operator.Accepted(position=await self.admission.submit(message) or 0)

    async def _follow(self, request: operator.Follow) -> operator.Update:
        ledger, activity = self.ledger, self.activity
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


CHANNEL = Terminal
