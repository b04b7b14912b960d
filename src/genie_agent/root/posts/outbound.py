"""The one way out: redactor, guard-out, record. Channels deliver only what is recorded here."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog

from genie_agent.core import rules
from genie_agent.core.linear import run_linear
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import marked
from genie_agent.core.text import printable, printable_with_crlf
from genie_agent.root.ledger.events import OwnerTold, PostBlocked, Posted
from genie_agent.root.ledger.history import History
from genie_agent.root.posts.guard import Guard
from genie_agent.root.posts.own_words import words_to_judge
from genie_agent.wire.post import Post
from genie_agent.wire.results import Block

log = structlog.get_logger()


class Blocked(Exception):
    """The message is the guard's reason. It is for tier 1 and the operator, never for the room."""


@dataclass(frozen=True)
class Outbound:
    redactor: Redactor
    guard: Guard
    owner_is_reachable: bool

    async def clear(self, history: History, post: Post) -> Post:
        """The post as it may leave, or raises Blocked or GuardUnavailable."""
        post = await run_linear(len(post.text), partial(_redacted, self.redactor, post))
        # What an approval lets out goes further than the console.
        typed_there = getattr(history.arrival.event, "console", False)
        to_console = typed_there and post.kind != "approval_request"
        verdict = None
        if not (to_console and history.thread.console):
            words = await run_linear(len(post.text), partial(words_to_judge, post))
            verdict = await self.guard.screen_out(words, history.sender)
        facts = rules.Outbound(
            verdict.verdict if verdict else "skipped", history.thread.console, to_console
        )
        if not history.decide(rules.OUTBOUND, facts).allowed:
            reason = verdict.reason if isinstance(verdict, Block) else "policy"
            raise Blocked(history.record(PostBlocked(post.kind), {"reason": reason}).body["reason"])
        return post

    def tell_owner(self, history: History, words: str) -> None:
        """Takes fixed words, or what `clear` returned. `genie inbox` shows them in any case."""
        with history.ledger.transaction(durable=True):
            history.record(OwnerTold(by_matrix=self.owner_is_reachable), {"text": words})


def _redacted(redactor: Redactor, post: Post) -> Post:
    # Control characters go first, or removing them could put a secret back together.
    pieces = {
        "body": printable(post.body),
        "summary": printable_with_crlf(post.summary),
        "details": printable(post.details),
    }
    # Marking comes between, since it may take away the label by which a secret is found.
    marked_up = _with_stand_ins_marked(redactor.redact_json(post.model_dump() | pieces))
    return Post.model_validate(redactor.redact_json(marked_up))


def _with_stand_ins_marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_stand_ins_marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_stand_ins_marked(item) for item in value]
    return marked(value) if isinstance(value, str) else value


def record(history: History, post: Post, *, ends_turn: bool = True) -> None:
    """Posts what `clear` returned, or something from `notices`."""
    with history.ledger.transaction(durable=True):
        history.record(Posted(post.kind, ends_turn), post.model_dump())
    log.info("posted", thread=history.thread_id, kind=post.kind)
