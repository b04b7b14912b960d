"""Approvals: a tool's action waits, with its exact parameters, until the right people agree."""

from dataclasses import dataclass
from typing import Any

from genie_agent.core import rules
from genie_agent.core.redactor import Redactor
from genie_agent.root.ledger import events, waits
from genie_agent.root.ledger.events import Record, WaitOpened
from genie_agent.root.ledger.history import History
from genie_agent.root.policy import objections
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import outbound
from genie_agent.root.posts.guard import GuardUnavailable
from genie_agent.root.posts.outbound import Blocked, Outbound
from genie_agent.wire.envelope import Refused
from genie_agent.wire.post import Post

_NONE_OPEN = "Nothing here is waiting for approval."


@dataclass(frozen=True)
class Approvals:
    settings: Settings
    outbound: Outbound
    redactor: Redactor

    async def request(
        self,
        history: History,
        tool: str,
        action: dict[str, Any],
        heading: str,
        details: str = "",
        *,
        asker_agrees: bool = False,
    ) -> str:
        """Posts the request and opens its wait. The tool's `on_approval` later gets `action`.

        `heading` and `details` must show all of the action, since that is what guard-out judges.
        """
        if isinstance(history.arrival.event, events.Prompted):
            raise Refused("approval", "Nobody can approve that in this turn. Go on without it.")
        # With one at a time, `!approve` cannot be made to mean any but the request just read.
        if _open_request(history):
            raise Refused(
                "approval",
                "An earlier request still waits for approval. Tell the asker, and reply.",
            )
        verdict = history.decide(rules.APPROVAL, self._facts(history, asker_agrees, []))
        summary = f"{verdict.reason} `!approve` or 🔓 agrees, and `!deny` refuses."
        shown = f"{heading}\n\n{details}".strip()
        post = Post(kind="approval_request", body=shown, summary=summary)
        try:
            post = await self.outbound.clear(history, post)
        except Blocked:
            raise Refused(
                "approval", "The guard did not pass this request, so it was not made."
            ) from None
        except GuardUnavailable:
            raise Refused(
                "approval", "The guard is unavailable, so the request was not made."
            ) from None
        # The way out and the ledger both clean what they are given. Then what is shown, what is
        # stored and what was meant would differ.
        if post.body != shown.replace("\r\n", "\n") or self.redactor.redact_json(action) != action:
            raise Refused(
                "approval", "That holds a secret or control characters, so it cannot be approved."
            )
        with history.ledger.transaction(durable=True):
            body = {"tool": tool, "action": action, "asker_agrees": asker_agrees}
            waits.open_wait(
                history, waits.APPROVAL, self.settings.config.limits.approval_wait_s, body
            )
            outbound.record(history, post, ends_turn=False)
        return f"Not done yet: approval was requested. {verdict.reason} Reply to the asker now."

    def approve(self, history: History) -> str | None:
        """The effect of `!approve`. With no words to say, its turn carries the action out."""
        wait = _open_request(history)
        # The request's post comes straight after its wait. Other reactions mean nothing.
        target = history.ledger.at(history.turn or 0, events.ControlUsed).event.target
        if wait is None or target not in (None, wait.position + 1):
            return _NONE_OPEN
        objection = objections.made(history, wait)
        agreed = self._agreed(history, wait, objection.position if objection else 0)
        trusted = [
            sender for sender in agreed if self.settings.config.profile(sender).tier == "trusted"
        ]
        if trusted and not objection and (words := objections.make(self.settings, history, wait)):
            return words
        if objection and trusted == [history.arrival.event.sender] == agreed[-1:]:
            history.record(events.Overruled(objection.position, trusted[0]))
        verdict = history.decide(
            rules.APPROVAL, self._facts(history, wait.body["asker_agrees"], agreed)
        )
        if not verdict.allowed:
            return verdict.reason
        history.record(events.WaitEnded(wait.position, "resolved"))
        history.record(
            events.ActionApproved(
                wait.position, History(history.ledger, wait.thread, wait.turn).sender
            )
        )
        return None

    def _agreed(self, history: History, wait: Record[WaitOpened], objected_at: int) -> list[str]:
        """A trusted person's approval from before an objection no longer counts."""
        used = history.ledger.read(history.thread_id, events.ControlUsed, after=wait.position)
        return [
            each.event.sender
            for each in used
            if each.event.control == "approve" and each.event.target in (None, wait.position + 1)
            if each.position > objected_at
            or self.settings.config.profile(each.event.sender).tier != "trusted"
        ]

    def _facts(self, history: History, asker_agrees: bool, agreed: list[str]) -> rules.Approval:
        profiles, thread = (
            [self.settings.config.profile(sender) for sender in agreed],
            history.thread,
        )
        return rules.Approval(
            needs_asker=asker_agrees,
            by_asker=any(thread.asker in profile.ids for profile in profiles),
            by_trusted=any(profile.tier == "trusted" for profile in profiles),
            tier=thread.tier,
        )


def deny(history: History) -> str:
    if _open_request(history) is None:
        return _NONE_OPEN
    waits.end_all(history, "cancelled", waits.APPROVAL)
    return "Denied. I will not do it."


def _open_request(history: History) -> Record[WaitOpened] | None:
    """One from before a fall or an erasure is void, since what it was about is gone."""
    for wait in history.ledger.views.open_waits(history.thread_id, waits.APPROVAL):
        opened = history.ledger.at(wait.position, WaitOpened)
        if opened.body and history.thread.still_sees(wait.position):
            return opened
        history.record(events.WaitEnded(wait.position, "cancelled"))
    return None
