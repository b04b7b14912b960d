"""What one server's model takes in a request, as learned from its refusals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import re2
import structlog
from pydantic_core import to_json

from genie_agent.config.models import ServedModel
from genie_agent.llm.errors import Rejected
from genie_agent.llm.schema import as_one_object
from genie_agent.llm.thoughts import without_thoughts

log = structlog.get_logger()

Body = dict[str, Any]

# No one switch is read by all: OpenAI, Gemini, OpenRouter and Ollama take the first, DeepSeek the
# second, llama.cpp and vLLM the third.
_NO_REASONING = {
    "reasoning_effort": "none",
    "thinking": {"type": "disabled"},
    "chat_template_kwargs": {"enable_thinking": False},
}
_OPTIONAL = ("thinking", "chat_template_kwargs", "stream_options", "temperature", "tool_choice")
# Google documents this value for calls whose own signature is not at hand.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_PLAIN_KEYWORDS = ("type", "description", "required", "enum", "items", "properties", "anyOf")


@dataclass(frozen=True)
class Change:
    name: str
    # What a refusal says if this may cure it.
    words: str
    apply: Callable[[Body], Body]


def _without(body: Body, *names: str) -> Body:
    return {name: value for name, value in body.items() if name not in names}


def _drop(*names: str, words: str | None = None) -> Change:
    words = rf"\b{names[0]}\b" if words is None else words
    return Change(f"no {', '.join(names)}", words, lambda body: _without(body, *names))


def _rename_limit(body: Body) -> Body:
    return {"max_completion_tokens" if k == "max_tokens" else k: v for k, v in body.items()}


def _no_effort_with_tools(body: Body) -> Body:
    return body | {"reasoning_effort": "none"} if "tools" in body else body


def _low_effort(body: Body) -> Body:
    return body | {"reasoning_effort": "low"} if body.get("reasoning_effort") == "none" else body


def _each_reply(change: Callable[[Body], Body]) -> Callable[[Body], Body]:
    def apply(body: Body) -> Body:
        messages = [change(m) if m["role"] == "assistant" else m for m in body["messages"]]
        return body | {"messages": messages}

    return apply


def _with_reasoning(message: Body) -> Body:
    return {"reasoning_content": "(not kept)"} | message


def _with_signature(message: Body) -> Body:
    if not (calls := message.get("tool_calls")):
        return message
    return message | {"tool_calls": [{"extra_content": _NO_SIGNATURE} | calls[0], *calls[1:]]}


def _schema_alone(body: Body) -> Body:
    return _without(body, "tools", "tool_choice") if "response_format" in body else body


def _with_schema(body: Body, change: Callable[[Body], Body]) -> Body:
    if not (named := body.get("response_format", {}).get("json_schema")):
        return body
    named = named | {"schema": change(named["schema"])}
    return body | {"response_format": {"type": "json_schema", "json_schema": named}}


def _plain(schema: Body) -> Body:
    kept = {name: schema[name] for name in _PLAIN_KEYWORDS if name in schema}
    if "properties" in kept:
        kept["properties"] = {name: _plain(each) for name, each in kept["properties"].items()}
    if "items" in kept:
        kept["items"] = _plain(kept["items"])
    if "anyOf" in kept:
        kept["anyOf"] = [_plain(each) for each in kept["anyOf"]]
    return kept if kept.get("type") == "string" else _without(kept, "enum")


def _plain_schemas(body: Body) -> Body:
    def plain_tool(function: Body) -> Body:
        parameters = _plain(function["parameters"])
        more = {"parameters": parameters} if parameters.get("properties") else {}
        return {"type": "function", "function": _without(function, "parameters") | more}

    tools = [plain_tool(tool["function"]) for tool in body.get("tools", [])]
    body = _with_schema(body, lambda schema: _plain(as_one_object(schema)))
    return body | ({"tools": tools} if tools else {})


def _schema_in_words(body: Body) -> Body:
    if not (named := body.get("response_format", {}).get("json_schema")):
        return body
    first, *others = body["messages"]
    schema = to_json(named["schema"]).decode()
    told = f"{first['content']}\n\nReply with one json object that fits this schema: {schema}"
    messages = [first | {"content": told}, *others]
    return body | {"messages": messages, "response_format": {"type": "json_object"}}


_THINKING = r"reasoning(?:[^_]|$)|think"
_THOUGHTS = r"\b(?:reasoning(?:_content|_details)?|extra_content)\b"
_THOUGHTS_UNWANTED = (
    rf"(?:invalid|corrupt)\w* .{{0,20}}signature|{_THOUGHTS}.{{0,40}}(?:unsupported|not permitted)"
    rf"|(?:unknown|unrecognized|unexpected).{{0,60}}{_THOUGHTS}"
)
_FORMAT = r"response.?format|json.?(?:schema|object|mode)|response.?schema|structured output"
# A refusal gets the first whose words it has, and that makes a difference. They apply in order.
_CHANGES = [
    Change("max_completion_tokens", r"max_completion_tokens", _rename_limit),
    Change("no thoughts sent back", _THOUGHTS_UNWANTED, _each_reply(without_thoughts)),
    Change("reasoning_content in every reply", r"reasoning_content", _each_reply(_with_reasoning)),
    Change("a signature on every call", r"thought.?signature", _each_reply(_with_signature)),
    Change("low effort", r"reasoning.effort", _low_effort),
    _drop("reasoning_effort"),
    Change("no effort with tools", r"reasoning_effort to .?none", _no_effort_with_tools),
    *map(_drop, _OPTIONAL),
    _drop("stream", "stream_options", words=r"\bstream(?:ing)?\b"),
    _drop("max_tokens"),
    Change("low effort, as some is needed", _THINKING, _low_effort),
    _drop("reasoning_effort", words=_THINKING),
    Change(
        "no tools beside a schema",
        r"mime.?type|cannot (?:be )?combine|"
        rf"(?:{_FORMAT}).*(?:tool|function)|(?:tool|function).*(?:{_FORMAT})",
        _schema_alone,
    ),
    Change(
        "plain schemas",
        r"function.?declarations|response.?schema|invalid.{0,9} schema|"
        r"additionalProperties|anyOf|\bconst\b",
        _plain_schemas,
    ),
    Change("the schema in words", _FORMAT, _schema_in_words),
    _drop("response_format", words=_FORMAT),
]
# For a refusal of some field that it does not name.
_BARE = _drop(*_NO_REASONING, "stream_options", words=r"parameter|argument|field|propert|invalid")


class Dialect:
    def __init__(self, model: ServedModel, takes_unions: bool) -> None:
        self.learned: frozenset[Change] = frozenset()
        # A server that decodes by a grammar holds its model to exactly one variant.
        self.takes_unions = takes_unions
        self._extra = model.extra
        self._reasoning: Body = {"default": {}, "off": _NO_REASONING}.get(
            model.reasoning, {"reasoning_effort": model.reasoning}
        )

    def body(self, request: Body, changes: frozenset[Change]) -> Body:
        body = request | {"stream": True, "stream_options": {"include_usage": True}}
        body |= self._reasoning
        if not self.takes_unions:
            body = _with_schema(body, as_one_object)
        for change in (_BARE, *_CHANGES):
            body = change.apply(body) if change in changes else body
        return self._with_extra(body)

    def change_for(
        self, rejection: Rejected, request: Body, changes: frozenset[Change]
    ) -> Change | None:
        if rejection.status not in (400, 422) and "No endpoints" not in rejection.explanation:
            return None
        refused = self.body(request, changes)
        for change in (*_CHANGES, _BARE):
            named = re2.search(f"(?is){change.words}", rejection.explanation)
            if named and self.body(request, changes | {change}) != refused:
                return change
        return None

    def learn(self, changes: frozenset[Change]) -> None:
        for change in changes - self.learned:
            log.info("the model server needs a change to requests", change=change.name)
        self.learned |= changes

    def _with_extra(self, body: Body) -> Body:
        """The operator's fields stand, but for what the `reasoning` setting says."""
        body = dict(body)
        for name, value in self._extra.items():
            if name not in self._reasoning:
                body[name] = value
            elif isinstance(value, dict) and isinstance(self._reasoning[name], dict):
                body[name] = value | self._reasoning[name]
        if "max_completion_tokens" in self._extra:
            body.pop("max_tokens", None)
        return body if body.get("stream") else _without(body, "stream_options")
