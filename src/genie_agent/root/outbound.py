"""The one way out: redactor, guard-out, record. Channels deliver only what is recorded here."""

import structlog

from genie_agent.core import rules
from genie_agent.core.text import printable
from genie_agent.root.history import History
from genie_agent.root.ledger.events import PostBlocked, Posted
from genie_agent.root.parts import Parts
from genie_agent.wire.post import Post
from genie_agent.wire.results import Block

log = structlog.get_logger()


class Blocked(Exception):
    """The message is the guard's reason. It is for tier 1 and the operator, never for the room."""


async def send(
    parts: Parts, history: History, post: Post, *, to_console: bool = False, ends_turn: bool = True
) -> None:
    """Posts, or raises Blocked or GuardUnavailable."""
    # Control characters go first, or removing them could put a secret back together.
    pieces = {name: printable(getattr(post, name)) for name in ("body", "summary", "details")}
    post = Post.model_validate(parts.redactor.redact_json(post.model_dump() | pieces))
    verdict = None
    if not (to_console and history.thread.console):
        parts.activity.report(history.thread_id, "Checking the answer")
        verdict = await parts.guard.screen_out(post.text, history.thread.asker)
    facts = rules.Outbound(
        verdict.verdict if verdict else "skipped", history.thread.console, to_console
    )
    if not history.decide(rules.OUTBOUND, facts).allowed:
        reason = verdict.reason if isinstance(verdict, Block) else "policy"
        raise Blocked(history.record(PostBlocked(), {"reason": reason}).body["reason"])
    _record(history, post, ends_turn=ends_turn)


def notify(history: History, notice: Post, *, ends_turn: bool = True) -> None:
    """Posts something from `notices`."""
    _record(history, notice, ends_turn=ends_turn)


def _record(history: History, post: Post, *, ends_turn: bool) -> None:
    with history.ledger.transaction(durable=True):
        history.record(Posted(post.kind, ends_turn), post.model_dump())
    log.info("posted", thread=history.thread_id, kind=post.kind)
