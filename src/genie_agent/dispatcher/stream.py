"""Claude Code's stream-json: one message in, and what its output says of the turn. No I/O."""

import json
from collections.abc import Callable
from typing import Any, Literal

from genie_agent.core.text import encodable

# `interrupted` and `rejected` are worth another attempt. The second needs a fresh conversation.
Cause = Literal["quota", "token", "error", "interrupted", "rejected"]


class TurnFailed(Exception):
    """The message is for the operator, never for the thread."""

    def __init__(self, cause: Cause, detail: str, resets_at: float | None = None) -> None:
        super().__init__(encodable(detail))
        self.cause = cause
        self.resets_at = resets_at


def message(text: str) -> bytes:
    # Without `client_composed`, `@/path` attaches that file and `/command` is carried out.
    frame = {"type": "user", "client_composed": True, "message": {"role": "user", "content": text}}
    return json.dumps(frame).encode() + b"\n"


class Output:
    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._refusal: dict[str, Any] | None = None
        self.answer: str | None = None

    def take(self, line: bytes) -> None:
        """Raises TurnFailed."""
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return  # Its standard error comes this way too.
        match event:
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self._refusal = limit if limit.get("status") == "rejected" else None
            case {"type": "assistant", "error": _}:
                pass  # The result repeats it.
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._note_block(block)
            case {"type": "result", "is_error": False, "result": str(text)} if text.strip():
                self.answer = encodable(text)
            case {"type": "result"}:
                raise self._failure(event)

    def _note_block(self, block: object) -> None:
        match block:
            case {"type": "text", "text": str(text)}:
                self._note(encodable(text))
            case {"type": "tool_use", "name": str(name), "input": arguments}:
                # Values stay unescaped, or the redactor might not know a secret among them.
                pairs = arguments.items() if isinstance(arguments, dict) else ()
                shown = "".join(f" {key}={value}" for key, value in pairs)
                self._note(encodable(f"→ {name.removeprefix('mcp__genie__')}{shown}"))

    def _failure(self, result: dict[str, Any]) -> TurnFailed:
        detail = str(result.get("result") or result.get("errors") or "The reply was empty.")
        status = result.get("api_error_status")
        if self._refusal and status == 429:
            reset = self._refusal.get("resetsAt")
            is_time = isinstance(reset, int | float) and reset > 0  # Which NaN is not.
            return TurnFailed("quota", detail, reset if is_time else None)
        if "credit balance" in detail.lower() or "usage limits" in detail:  # An API key's quota.
            return TurnFailed("quota", detail)
        # A bare 403 is the egress filter's, for a host that it cannot reach.
        if status == 401 or (status == 403 and "(no body)" not in detail):
            return TurnFailed("token", detail)
        # With no turn taken, it could not load the conversation.
        rejected = status in (400, 413) or result.get("num_turns") == 0
        return TurnFailed("rejected" if rejected else "error", detail)
