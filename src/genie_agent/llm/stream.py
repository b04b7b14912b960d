"""Puts a streamed reply's events together into the completion that they stand for."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from genie_agent.llm.failures import error_within
from genie_agent.llm.repetition import WINDOW, is_looping

_LOOK_EVERY = 200
_TEXTS = ("content", "reasoning_content", "reasoning")


class _Text:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._tail = ""
        self._unchecked = 0

    def __str__(self) -> str:
        return "".join(self._pieces)

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def add(self, piece: str, request: str) -> bool:
        """Returns whether the text has begun to loop."""
        self._pieces.append(piece)
        self._tail = (self._tail + piece)[-WINDOW:]
        self._unchecked += len(piece)
        if self._unchecked < _LOOK_EVERY:
            return False
        self._unchecked = 0
        return is_looping(self._tail, request)


@dataclass
class _Call:
    name: Any = None
    arguments: _Text = field(default_factory=_Text)
    more: dict[str, Any] = field(default_factory=dict)


class Stream:
    def __init__(self, request: str) -> None:
        self.began = False
        self._request = request
        self._line = bytearray()
        self._data: list[bytes] = []
        self._texts = {name: _Text() for name in _TEXTS}
        self._details: list[tuple[dict[str, Any], dict[str, list[str]]]] = []
        self._calls: list[_Call] = []
        self._open_calls: dict[Any, _Call] = {}
        self._usage: Any = None
        self._finish_reason: Any = None
        self._done = self._looping = self._damaged = False
        self._error: bytes | None = None

    def feed(self, piece: bytes) -> bool:
        """Returns whether to hang up, which makes the server stop writing."""
        *ends, rest = piece.split(b"\n")
        for end in ends:
            self._line += end
            self._read_line(bytes(self._line).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r"))
            self._line.clear()
        self._line += rest
        return self._looping or self._error is not None

    def finish(self) -> bytes | None:
        """The completion or the error, as JSON. None if a part of it was lost."""
        self.feed(b"\n\n")
        if self._error:
            return self._error
        if self._damaged or not (self._done or self._finish_reason or self._looping):
            return None
        message: dict[str, Any] = {name: str(text) for name, text in self._texts.items()}
        message["reasoning_details"] = [
            detail | {name: "".join(pieces) for name, pieces in texts.items()}
            for detail, texts in self._details
        ]
        message["tool_calls"] = [
            call.more | {"function": {"name": call.name, "arguments": str(call.arguments)}}
            for call in self._calls
        ]
        reason = "repetition" if self._looping else self._finish_reason
        choice = {"message": message, "finish_reason": reason}
        return to_json({"choices": [choice], "usage": self._usage})

    def _read_line(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            self.began = True
            self._data.append(line[5:].strip())
        elif line.startswith(b"error:"):  # Older llama.cpp.
            self.began, self._error = True, b'{"error":%s}' % line[6:]
        elif not line and self._data:
            data, self._data = b"\n".join(self._data), []
            try:
                self._read_event(data)
            except (ValueError, TypeError, AttributeError, LookupError):
                self._damaged = True

    def _read_event(self, data: bytes) -> None:
        self._done |= data == b"[DONE]"
        if not data or self._done or self._looping or self._error:
            return
        event = from_json(data, cache_strings="keys")
        if error_within(event):
            self._error = data
            return
        self._usage = event.get("usage") or self._usage
        for choice in (event.get("choices") or [])[:1]:
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or {}
            for name, text in self._texts.items():
                self._add(text, _words(delta.get(name)))
            for detail in delta.get("reasoning_details") or []:
                self._add_detail(detail)
            for call in delta.get("tool_calls") or []:
                self._add_call(call)

    def _add(self, text: _Text, piece: str) -> None:
        self._looping |= bool(piece) and text.add(piece, self._request)

    def _add_detail(self, piece: dict[str, Any]) -> None:
        """OpenRouter sends a block's text in pieces, and its signature last."""
        last = self._details[-1][0] if self._details else {}
        goes_on = last and all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if not goes_on or "data" in piece:
            self._details.append(({}, {}))
        detail, texts = self._details[-1]
        for name, value in piece.items():
            if name in ("text", "summary"):
                texts.setdefault(name, []).append(_words(value))
            elif value or name not in detail:
                detail[name] = value

    def _add_call(self, piece: dict[str, Any]) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        name, arguments = function.get("name"), function.get("arguments") or ""
        call = self._open_calls.get(index)
        if call is None or (name and call.name and _is_another(call, piece, arguments)):
            call = self._open_calls[index] = _Call()
            self._calls.append(call)
        call.name = call.name or name
        call.more |= {key: piece[key] for key in ("id", "extra_content") if piece.get(key)}
        text = arguments if isinstance(arguments, str) else to_json(arguments).decode()
        self._add(call.arguments, text)


def _is_another(call: _Call, piece: dict[str, Any], arguments: Any) -> bool:
    """Gemini sends each call whole, and gives them all the same index or none."""
    if piece.get("id") and call.more.get("id"):
        return bool(piece["id"] != call.more["id"])
    try:
        return bool(call.arguments) and isinstance(from_json(arguments), dict)
    except ValueError:
        return False


def _words(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content if isinstance(content, str) else ""
