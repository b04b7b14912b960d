"""What a model server means by an error. The status alone does not tell: 500 stands for much."""

from enum import Enum, auto
from typing import Any

import re2
from pydantic_core import from_json, to_json

_EXPLANATION_SIZE = 16 * 1024


class Failure(Enum):
    LOADING = auto()
    BUSY = auto()
    # The requests that run side by side have filled the context that they share.
    CROWDED = auto()
    OVER_CONTEXT = auto()
    # The server could not read the tool call that its model wrote.
    GARBLED = auto()
    NO_TOOLS = auto()
    PASSING = auto()
    LASTING = auto()


# The first match counts. A garbled call is quoted in its error, and may hold the later words.
_BY_WORDS = [
    (
        Failure.GARBLED,
        (500,),
        r"error parsing tool call|failed to parse (?:tool call|input|json|xml)|xml syntax error"
        r"|model produced output that does not match",
    ),
    (Failure.LOADING, (503,), r"loading model"),
    (Failure.LASTING, (429,), r"insufficient_quota"),
    (Failure.CROWDED, (500,), r"context size has been exceeded"),
    (Failure.NO_TOOLS, (400, 500), r"requires --(?:jinja|enable-auto-tool)|does not support tools"),
    (
        Failure.OVER_CONTEXT,
        (400, 422, 500),
        r"context[ _](?:size|length|window)|maximum model length|too many tokens"
        r"|exceeds the maximum number of tokens|prompt is too long",
    ),
]
_BY_STATUS = {
    **dict.fromkeys((408, 429, 503, 504, 524, 529), Failure.BUSY),
    # From 520 on they are Cloudflare's, for a server behind it that is gone.
    **dict.fromkeys((500, 502, 520, 521, 522, 523, 530), Failure.PASSING),
    413: Failure.OVER_CONTEXT,
}


def read_failure(status: int, body: bytes) -> Failure:
    for failure, statuses, words in _BY_WORDS:
        if status in statuses and re2.search(f"(?i){words}".encode(), body):
            return failure
    return _BY_STATUS.get(status, Failure.LASTING)


def error_within(document: Any) -> tuple[int, bytes] | None:
    """The status and body that an error stands for, if one came inside HTTP 200."""
    error = _error_of(document)
    if not error:
        return None
    body = to_json({"error": error})
    code = error.get("code") if isinstance(error, dict) else None
    if re2.fullmatch(r"[45]\d\d", str(code)):
        return int(str(code)), body
    if b"Unexpected endpoint" in body:  # LM Studio's 404.
        return 404, body
    is_ours = b"invalid_request" in body or read_failure(400, body) is not Failure.LASTING
    return 400 if is_ours else 500, body


def explanation(body: bytes) -> str:
    """What the server says in an error, without the JSON around it."""
    try:
        document = from_json(body)
    except ValueError:
        return body[:_EXPLANATION_SIZE].decode(errors="replace")
    error = _error_of(document) or document
    if isinstance(error, dict) and isinstance(error.get("message"), str):
        # OpenRouter passes on its provider's words there.
        inner = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None
        param = error.get("param")
        named = f"({param})" if param and str(param) not in error["message"] else None
        error = " ".join(str(each) for each in (error["message"], named, inner) if each)
    return (error if isinstance(error, str) else to_json(error).decode())[:_EXPLANATION_SIZE]


def _error_of(document: Any) -> Any:
    if isinstance(document, list) and document:  # Gemini's come in a list.
        document = document[0]
    if not isinstance(document, dict):
        return None
    if document.get("object") == "error":
        return document
    choices = document.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    return document.get("error") or (choice.get("error") if isinstance(choice, dict) else None)
