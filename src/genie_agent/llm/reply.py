"""Reads a chat completion, in the variations that real servers send."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic_core import from_json

from genie_agent.llm.reasoning import without_reasoning

_ITEMS_MAX = 1000
_UNFINISHED = ("length", "content_filter", "abort", "error", "repetition")
# As DeepSeek and llama.cpp, Ollama and vLLM, and OpenRouter name it.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


@dataclass(frozen=True)
class Thoughts:
    """What led to a reply's calls. Some servers want it back with them; nobody else sees it."""

    of_message: dict[str, Any] = field(default_factory=dict)
    of_calls: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Reply:
    content: str
    # Each tool's name and its arguments as JSON text, which may be broken.
    calls: list[tuple[str, str]]
    cut_off: bool
    tokens: int | None
    thoughts: Thoughts | None = field(default=None, repr=False)

    @property
    def json_text(self) -> str:
        """Servers that ignore `response_format` tend to fence the JSON."""
        return self.content.removeprefix("```").removeprefix("json").removesuffix("```")


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _ToolCall(BaseModel):
    function: _Function
    id: Any = None
    # Gemini's signature of its thoughts.
    extra_content: Any = None


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: Any = None
    content: str | Annotated[list[_Part], Field(max_length=_ITEMS_MAX)] | None = None
    tool_calls: Annotated[list[_ToolCall], Field(max_length=_ITEMS_MAX)] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Response(BaseModel, cache_strings="keys"):
    choices: Annotated[list[_Choice], Field(min_length=1, max_length=_ITEMS_MAX)]
    usage: Any = None


def parse_reply(data: bytes, *, bound: bool = False) -> Reply:
    """Raises ValidationError for what is no chat completion. `bound`: a schema was asked for."""
    response = _Response.model_validate_json(data)
    choice = response.choices[0]
    content = choice.message.content or ""
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    functions = [call.function for call in choice.message.tool_calls or []]
    if bound and choice.message.content == "" and choice.finish_reason == "stop":
        # LM Studio holds a thinking model to the schema from its first token, and then files
        # the object as reasoning.
        misfiled = str(choice.message.reasoning_content)
        content = misfiled if _is_object(misfiled) else ""
    tokens = response.usage.get("total_tokens") if isinstance(response.usage, dict) else None
    return Reply(
        content=_answer(content),
        calls=[(function.name or "", _as_text(function.arguments)) for function in functions],
        cut_off=choice.finish_reason in _UNFINISHED,
        tokens=tokens if type(tokens) is int and 0 < tokens < 2**31 else None,
        thoughts=_thoughts(choice.message),
    )


def _thoughts(message: _Message) -> Thoughts | None:
    of_message = {name: value for name in REASONING_FIELDS if (value := getattr(message, name))}
    if "reasoning_details" in of_message:  # The plain text is then a copy.
        of_message.pop("reasoning", None)
    calls = message.tool_calls or []
    if not (calls and (of_message or any(call.extra_content for call in calls))):
        return None
    # OpenRouter's details name the call that they belong to.
    kept = ("extra_content", "id") if "reasoning_details" in of_message else ("extra_content",)
    of_calls = [{name: value for name in kept if (value := getattr(call, name))} for call in calls]
    return Thoughts(of_message, of_calls)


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
