"""Reads a chat completion, in the variations that real servers send."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic_core import from_json

from genie_agent.llm.reasoning import without_reasoning

_ITEMS_MAX = 1000
_UNFINISHED = ("length", "content_filter", "abort", "error", "repetition")


@dataclass(frozen=True)
class Reply:
    content: str
    # Each tool's name and its arguments as JSON text, which may be broken.
    calls: list[tuple[str, str]]
    cut_off: bool
    tokens: int | None

    @property
    def json_text(self) -> str:
        """Servers that ignore `response_format` tend to fence the JSON."""
        return self.content.removeprefix("```").removeprefix("json").removesuffix("```")


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _ToolCall(BaseModel):
    function: _Function


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    # Reasoning in a field of its own is dropped by not being named here.
    content: str | Annotated[list[_Part], Field(max_length=_ITEMS_MAX)] | None = None
    tool_calls: Annotated[list[_ToolCall], Field(max_length=_ITEMS_MAX)] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Response(BaseModel, cache_strings="keys"):
    choices: Annotated[list[_Choice], Field(min_length=1, max_length=_ITEMS_MAX)]
    usage: Any = None


def parse_reply(data: bytes) -> Reply:
    """Raises ValidationError for anything that is no chat completion."""
    response = _Response.model_validate_json(data)
    choice = response.choices[0]
    content = choice.message.content or ""
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    functions = [call.function for call in choice.message.tool_calls or []]
    tokens = response.usage.get("total_tokens") if isinstance(response.usage, dict) else None
    return Reply(
        content=_answer(content),
        calls=[(function.name or "", _as_text(function.arguments)) for function in functions],
        cut_off=choice.finish_reason in _UNFINISHED,
        tokens=tokens if type(tokens) is int and 0 < tokens < 2**31 else None,
    )


def _answer(content: str) -> str:
    """In an object that is all of the content, a lone tag is part of some string."""
    whole, answer = content.strip(), without_reasoning(content)
    return whole if answer != whole and _is_object(whole) and not _is_object(answer) else answer


def _is_object(text: str) -> bool:
    try:
        return isinstance(from_json(text), dict)
    except ValueError:
        return False


def _as_text(arguments: Any) -> str:
    if arguments in (None, ""):
        return "{}"
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
