"""One escalation, from its wait to the review. Where it stands is read from the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import structlog

from genie_agent.core.text import printable
from genie_agent.core.trust import Tier
from genie_agent.root.access.caller import Caller
from genie_agent.root.experts.package import Packages
from genie_agent.root.ledger import events, waits
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.events.waits import PackageSent
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.ledger.views import Wait
from genie_agent.root.policy.escalation import caps
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import notices, outbound
from genie_agent.root.posts.guard import GuardUnavailable
from genie_agent.root.posts.outages import Outages, Patience
from genie_agent.root.posts.outbound import Outbound
from genie_agent.root.turn.compose import Composer
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.expert import Edit, Escalate, Watch, Watched
from genie_agent.wire.post import Post

log = structlog.get_logger()

Stage = TypeVar("Stage", bound=events.EscalationStage)


@dataclass(frozen=True)
class Escalations:
    settings: Settings
    ledger: Ledger
    packages: Packages
    composer: Composer
    outbound: Outbound
    dispatchers: Mapping[Tier, Client]
    outages: Outages

    def open_in(self, thread: str) -> "list[Escalation]":
        return [
            Escalation(self, wait) for wait in self.ledger.views.open_waits(thread, waits.EXPERT)
        ]

    async def watch(self, request: Watch) -> Watched:
        sent = self.ledger.read(request.thread, PackageSent)
        dispatcher = self.dispatchers.get(sent[-1].event.tier) if sent else None
        if dispatcher is None:
            raise Refused("no_thread", f"thread {request.thread} has not gone to an expert")
        try:
            return await dispatcher.call_once(request, Watched)
        except OSError:
            raise Refused("unavailable", "that thread's dispatcher is not running") from None


class Escalation:
    def __init__(self, owner: Escalations, wait: Wait) -> None:
        self._owner = owner
        self._deadline = wait.expires_at
        self.wait = wait.position
        ledger = owner.ledger
        self.history = History(ledger, wait.thread, ledger.at(wait.position, Event).turn)
        self._escalated = ledger.at(wait.position + 1, events.Escalated)
        self.key = f"{wait.thread}-{self._escalated.event.draft}"

    @property
    def context(self) -> Caller:
        return Caller(self.history, ceiling=self.history.thread.expert_tier)

    def is_with(self, tier: Tier) -> bool:
        """Whether that tier has been sent this escalation, and is still the one to answer it."""
        return tier == self.history.thread.expert_tier and bool(self._own(events.PackageSent))

    async def advance(self) -> bool:
        """Returns False if there is nothing to do but wait."""
        try:
            with self._owner.outages.waited_out(Patience(self.history)):
                if replies := self._own(events.ExpertReplied):
                    await self._post(replies[0])
                elif not self._own(events.PackageAccepted):
                    await self._send()
                else:
                    return False
        except GuardUnavailable:
            self._end(notices.expert_unavailable("my guard is down, and nothing passes unchecked"))
        return True

    async def _send(self) -> None:
        history, tier = self.history, self.history.thread.expert_tier
        if not self.history.ledger.at(self._escalated.event.draft, Event).body:
            return self._end(None)  # The question has been deleted.
        if not self._own(events.PackageSent) and (refusal := self._charge_again()):
            return self._end(notices.plain(refusal))
        made = await self._owner.packages.build(self.context, self._escalated)
        if not await self._owner.packages.all_allowed(history, made.pieces):
            return self._end(notices.PACKAGE_REFUSED)
        if history.thread.expert_tier != tier:  # It is read after screening, the slow step.
            return None
        with self.history.ledger.transaction(durable=True):
            history.record(events.PackageSent(self.wait, tier))
        request = Escalate(
            thread=history.thread_id, text=made.text, files=made.files, deadline=self._deadline
        )
        try:
            await self._owner.dispatchers[tier].call(request, Done, self.key)
        except Refused as refusal:
            if refusal.code == "disk":
                raise  # It is tried again.
            log.error("the dispatcher refused", cause=str(refusal))
            return self._end(notices.expert_unavailable())
        history.record(events.PackageAccepted(self.wait, tier))
        return None

    def _charge_again(self) -> str | None:
        """A fall or an erasure starts the expert afresh, which counts like a new escalation."""
        history, event = self.history, self._escalated.event
        sent = self.history.ledger.read(history.thread_id, events.PackageSent, after=self.wait)
        tier = history.thread.expert_tier
        if (
            event.tier == tier
            and tier in self._owner.dispatchers
            and all(s.event.wait != event.wait for s in sent)
        ):
            return None
        if not (verdict := caps(self._owner.settings, history, event.sender)).allowed:
            return verdict.reason
        history.record(events.Escalated(event.wait, event.draft, event.reason, event.sender, tier))
        return None

    async def _post(self, reply: Record[events.ExpertReplied]) -> None:
        if not printable(reply.body.get("text") or "").strip():
            return self._end(
                notices.expert_unavailable(notices.EXPERT_PROBLEMS.get(reply.event.problem))
            )
        tree = await self._owner.packages.with_edits(
            self.context, [Edit(**edit) for edit in reply.body["edits"]]
        )
        post = await self._owner.composer.review_post(self.context, reply.body["text"] or "", tree)
        try:
            post = await self._owner.outbound.clear(self.history, post)
        except outbound.Blocked:
            with self.history.ledger.transaction(durable=True):
                # Its own conversation holds the text too, and would carry it into later prompts.
                self.history.record(events.ExpertMustForget(reply.event.tier))
                return self._end(notices.REVIEW_WITHHELD)
        return self._end(post)

    def _end(self, post: Post | None) -> None:
        with self.history.ledger.transaction(durable=True):
            reviewed = post is not None and post.kind == "expert_review"
            self.history.record(
                events.WaitEnded(self.wait, "resolved" if reviewed else "cancelled")
            )
            if post:
                outbound.record(self.history, post, ends_turn=False)

    def _own(self, kind: type[Stage]) -> list[Record[Stage]]:
        """This escalation's stages at the present expert, since that last had to forget it."""
        ledger, thread = self.history.ledger, self.history.thread
        forgotten = ledger.read(thread.id, events.ExpertMustForget, after=self.wait)
        tier = thread.expert_tier
        began = max(
            (each.position for each in forgotten if each.event.tier == tier), default=self.wait
        )
        stages = ledger.read(thread.id, kind, after=began)
        return [each for each in stages if (each.event.tier, each.event.wait) == (tier, self.wait)]
