"""The model as a worker gets it. Root adds the address, key, name, tools and limits."""

import time
from typing import Any

from genie_agent.core import rules, tokens
from genie_agent.llm.client import ModelError, OverContext
from genie_agent.root.briefing import Briefing
from genie_agent.root.history import History
from genie_agent.root.ledger.events import ModelCalled
from genie_agent.root.parts import Parts
from genie_agent.wire.envelope import Refused
from genie_agent.wire.worker import Complete, Completion, FunctionCall

_TEMPLATE_TOKENS_PER_MESSAGE = 12


class ModelProxy:
    def __init__(self, parts: Parts, history: History, briefing: Briefing) -> None:
        self._briefing = briefing
        self._parts = parts
        self._history = history
        self._reply_tokens = min(parts.model.model.context_tokens // 4, 4096)
        self._failure: str | None = None

    async def complete(self, request: Complete) -> Completion:
        needed = self._briefing.offer_tokens + _size(request) + self._reply_tokens
        if needed > self._parts.model.model.context_tokens:
            raise Refused("over_context", "The question does not fit `model.context_tokens`.")
        self._check_budget(needed, request.as_draft)
        if self._failure:  # The client has retried already; a second wait would only add delay.
            raise Refused("model", self._failure)
        self._parts.activity.report(self._history.thread_id, "Thinking")
        started = time.monotonic()
        try:
            reply = await self._parts.model.complete(
                self._body(request), self._history.thread.asker
            )
        except ModelError as error:
            self._record(0, estimated=True, started=started)
            message = f"{str(error)[0].upper()}{str(error)[1:]}."
            if isinstance(error, OverContext):
                raise Refused("over_context", message) from None
            self._failure = message
            raise Refused("model", message) from None
        # A count above the whole request's bound cannot be true.
        counted = reply.tokens if reply.tokens and reply.tokens <= 2 * needed else None
        self._record(counted or needed, estimated=counted is None, started=started)
        redact = self._parts.redactor.redact
        calls = [FunctionCall(name=name, arguments=redact(text)) for name, text in reply.calls]
        return Completion(content=redact(reply.content), calls=calls, cut_off=reply.cut_off)

    def _check_budget(self, needed: int, as_draft: bool) -> None:
        limits, made = self._parts.config.limits, self._history.in_turn(ModelCalled)
        facts = rules.ModelCall(
            calls=rules.Use(len(made), limits.model_calls),
            tokens=rules.Use(sum(call.event.tokens for call in made), limits.turn_tokens),
            tokens_needed=needed,
            as_draft=as_draft,
        )
        verdict = self._history.decide(rules.MODEL_CALL, facts)
        if not verdict.allowed:
            raise Refused("budget", verdict.reason)

    def _body(self, request: Complete) -> dict[str, Any]:
        body: dict[str, Any] = {
            "messages": [message.model_dump(exclude_none=True) for message in request.messages],
            "max_tokens": self._reply_tokens,
            "temperature": 0.2,
        }
        if self._briefing.tools:
            # They are sent also where no call is wanted, being part of the cached prefix.
            body["tools"] = self._briefing.offers
            body |= {"tool_choice": "none"} if request.as_draft else {}
        if request.as_draft:
            body["response_format"] = self._briefing.draft_format
        return body

    def _record(self, tokens: int, *, estimated: bool, started: float) -> None:
        milliseconds = round((time.monotonic() - started) * 1000)
        self._history.record(ModelCalled(tokens, estimated, milliseconds))


def _size(request: Complete) -> int:
    texts = [message.content for message in request.messages]
    texts += [call.function.arguments for m in request.messages for call in m.tool_calls or []]
    return sum(tokens.estimate(text) + _TEMPLATE_TOKENS_PER_MESSAGE for text in texts)
