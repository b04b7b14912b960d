"""One frame: a line of JSON that carries a typed body."""

import asyncio
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from genie_agent.core.errors import Refused as Refused

FRAME_SIZE = 8 * 1024 * 1024

Name = Annotated[str, Field(min_length=1, max_length=512)]


class Shape(BaseModel):
    """Strict, so that these models and the generated JSON schemas accept the same values."""

    # The parser's cache of strings would fill with ids, and keep short texts after their erasure.
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, defer_build=True, cache_strings="keys"
    )


class Body(Shape):
    kind: ClassVar[str]
    # Whether a request is refused unless its envelope has an idempotency key.
    keyed: ClassVar[bool] = False


class Done(Body):
    kind = "done"


class Failure(Body):
    kind = "failure"
    code: Name
    message: str


class Envelope(Shape):
    version: Literal[1]
    id: Name
    kind: Name
    reply_to: Name | None = None
    idempotency_key: Name | None = None
    # The thread that the sender is working on. It labels log entries, and nothing else.
    thread: Name | None = None
    attached: int = Field(default=0, ge=0, description="How many bytes follow this line")
    body: dict[str, Any]


class BadFrame(Exception):
    """The peer broke the protocol, and the connection cannot go on."""


def encode(
    body: Body,
    id: str,
    *,
    reply_to: str | None = None,
    key: str | None = None,
    thread: str | None = None,
    frame_size: int | None = None,
) -> bytes:
    """Raises Refused."""
    optional = {"reply_to": reply_to, "idempotency_key": key, "thread": thread}
    frame = {"version": 1, "id": id, "kind": body.kind, "body": body}
    try:
        line = to_json(frame | {name: value for name, value in optional.items() if value}) + b"\n"
    except PydanticSerializationError:
        raise Refused("invalid", "it holds text that is not Unicode") from None
    if frame_size and len(line) > frame_size:
        raise Refused("too_large", f"it is over {frame_size:,} bytes")
    return line


async def receive(reader: asyncio.StreamReader) -> Envelope | None:
    """The next envelope, or None at the end. The reader's limit caps what is buffered."""
    try:
        line = await reader.readuntil()
        if len(line) > FRAME_SIZE:  # Gathering it has held the loop long enough.
            await asyncio.sleep(0)
        return Envelope.model_validate_json(line)
    except (asyncio.IncompleteReadError, OSError):
        return None
    except asyncio.LimitOverrunError:
        raise BadFrame("the frame is over this socket's size limit") from None
    except ValidationError as error:
        raise BadFrame(explain(error)) from None


def explain(error: ValidationError) -> str:
    """What was wrong, briefly and without the offending values."""
    if error.error_count() > 1000:  # Listing them would hold up the daemon for seconds.
        return f"{error.error_count():,} values are wrong or unknown"
    found = error.errors(include_url=False, include_input=False)[:4]
    places = (".".join(map(str, each["loc"]))[:80] or "input" for each in found)
    return "; ".join(f"{place}: {each['msg']}" for place, each in zip(places, found, strict=True))
