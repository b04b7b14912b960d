"""The model as a worker gets it. Root adds the address, key, name, tools and limits."""

from typing import Any

from genie_agent.core import tokens
from genie_agent.core.linear import run_linear
from genie_agent.core.redactor import Redactor
from genie_agent.llm.client import ModelError, OverContext
from genie_agent.llm.thoughts import ThoughtKeeper, written_in
from genie_agent.llm.today import today
from genie_agent.root.access.caller import Caller
from genie_agent.root.access.staffing import CALLS_PER_PART, MERGE_AND_CHECK
from genie_agent.root.agent.briefing import Briefing
from genie_agent.root.policy.spending import Account
from genie_agent.root.posts.activity import Activity
from genie_agent.wire.envelope import Refused
from genie_agent.wire.worker import Complete, Completion, FunctionCall

_TEMPLATE_TOKENS_PER_MESSAGE = 12
# A flood of calls in one reply would only use up the turn's tools.
_CALLS_TAKEN = 8


class ModelProxy:
    def __init__(
        self,
        caller: Caller,
        briefing: Briefing,
        account: Account,
        activity: Activity,
        redactor: Redactor,
    ) -> None:
        self._account = account
        self._activity = activity
        self._redactor = redactor
        self._caller = caller
        self._briefing = briefing
        self._thoughts = ThoughtKeeper()
        self._now = caller.history.ledger.clock()
        self._calls = 0
        self._failure: str | None = None

    async def complete(self, request: Complete) -> Completion:
        account, part = self._account, self._caller.sub_agent
        prompt_tokens = self._briefing.offer_tokens + _size(request)
        if prompt_tokens + account.reply_tokens > account.context_tokens:
            raise Refused("over_context", "The question does not fit `model.context_tokens`.")
        said = [message.model_dump(exclude_none=True) for message in request.messages]
        with_thoughts = self._thoughts.restore(said)
        thought_tokens = tokens.estimate(written_in(with_thoughts))
        if prompt_tokens + thought_tokens + account.reply_tokens <= account.context_tokens:
            said, prompt_tokens = with_thoughts, prompt_tokens + thought_tokens
        if self._failure:  # The client has retried already; a second wait would only add delay.
            raise Refused("model", self._failure)
        if part and self._calls >= CALLS_PER_PART - (not request.as_draft):
            raise Refused("budget", "This part's calls are used up.")
        # Work keeps back the reply. A part keeps back the lead's, and the check on that.
        kept_back = (not request.as_draft) + (MERGE_AND_CHECK if part else 0)
        self._activity.report(self._caller.history.thread_id, "Thinking")
        purpose, number = "draft" if request.as_draft else "work", part.id if part else 0
        body = request_body(self._briefing, said, self._now, as_draft=request.as_draft)
        body |= {"model": part.skill.model} if part and part.skill.model else {}
        try:
            reply = await account.call(
                body, prompt_tokens, purpose, kept_back=kept_back, part=number
            )
        except ModelError as error:
            message = f"{str(error)[0].upper()}{str(error)[1:]}."
            if isinstance(error, OverContext):
                raise Refused("over_context", message) from None
            self._failure = message
            raise Refused("model", message) from None
        self._calls += 1
        texts = [reply.content, *(text for _, text in reply.calls[:_CALLS_TAKEN])]
        redact = self._redactor.redact
        content, *given = await run_linear(sum(map(len, texts)), lambda: list(map(redact, texts)))
        calls = [
            FunctionCall(name=n, arguments=a) for (n, _), a in zip(reply.calls, given, strict=False)
        ]
        self._thoughts.keep(reply.thoughts, [(call.name, call.arguments) for call in calls])
        return Completion(content=content, calls=calls, cut_off=reply.cut_off)


def request_body(
    briefing: Briefing, messages: list[dict[str, Any]], now: float, *, as_draft: bool
) -> dict[str, Any]:
    dated = [
        m | {"content": m["content"] + today(now)} if m["role"] == "system" else m for m in messages
    ]
    body: dict[str, Any] = {"messages": dated, "temperature": 0.2}
    if briefing.tools:
        # They are sent also where no call is wanted, being part of the cached prefix.
        body["tools"] = briefing.offers
        body |= {"tool_choice": "none"} if as_draft else {}
    if as_draft:
        body["response_format"] = briefing.draft_format
    return body


def _size(request: Complete) -> int:
    texts = [message.content for message in request.messages]
    texts += [call.function.arguments for m in request.messages for call in m.tool_calls or []]
    return tokens.estimate("".join([today(0), *texts])) + _TEMPLATE_TOKENS_PER_MESSAGE * len(texts)
