"""Gives a model its own reasoning back, beside the tool calls that came of it."""

import json
from collections import defaultdict
from typing import Any

from genie_agent.llm.reply import REASONING_FIELDS, Thoughts

Message = dict[str, Any]


class ThoughtKeeper:
    """For one agent's turn, in memory alone: no worker, ledger or post gets any of it."""

    def __init__(self) -> None:
        self._calls: dict[str, list[tuple[Thoughts, int]]] = defaultdict(list)

    def keep(self, thoughts: Thoughts | None, calls: list[tuple[str, str]]) -> None:
        for number, call in enumerate(calls):
            if thoughts:
                self._calls[_identity(*call)].append((thoughts, number))

    def restore(self, messages: list[Message]) -> list[Message]:
        """A transcript has one call a message. Those that were made together are joined again."""
        origins = self._origins(messages)
        restored: list[Message] = []
        ids: dict[str, str] = {}
        calls: list[Message] = []
        for place, message in enumerate(messages):
            if place not in origins:
                id = ids.get(message.get("tool_call_id", ""))
                restored.append(message | {"tool_call_id": id} if id else message)
                continue
            thoughts, number = origins[place]
            (call,) = message["tool_calls"]
            ids[call["id"]] = thoughts.of_calls[number].get("id", call["id"])
            if place - 2 not in origins or origins[place - 2][0] is not thoughts:
                calls = []
                restored.append(message | thoughts.of_message | {"tool_calls": calls})
            calls.append(call | thoughts.of_calls[number])
        return restored

    def _origins(self, messages: list[Message]) -> dict[int, tuple[Thoughts, int]]:
        """From the end, since an earlier turn may have made the same call."""
        left = {identity: list(made) for identity, made in self._calls.items()}
        origins = {}
        for place in reversed(range(len(messages) if left else 0)):
            if len(calls := messages[place].get("tool_calls", [])) == 1:
                function = calls[0]["function"]
                if made := left.get(_identity(function["name"], function["arguments"])):
                    origins[place] = made.pop()
        return origins


def without_thoughts(message: Message) -> Message:
    bare = {name: value for name, value in message.items() if name not in REASONING_FIELDS}
    calls = message.get("tool_calls", [])
    calls = [{k: v for k, v in call.items() if k != "extra_content"} for call in calls]
    return bare | ({"tool_calls": calls} if calls else {})


def written_in(messages: list[Message]) -> str:
    """The reasoning that takes up context."""
    return "".join(str(m[name]) for m in messages for name in REASONING_FIELDS if name in m)


def _identity(name: str, arguments: Any) -> str:
    try:
        for _ in range(2):  # Some servers encode the arguments twice.
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        return json.dumps([name, arguments], sort_keys=True)
    except (ValueError, RecursionError):
        return ""
