"""The worker's end of the wire: standard input is a socket to root, bound to one thread.

Agents are coroutines that wait for nothing but root, so a dozen lines do asyncio's job here
without its 30 ms and 5 MiB.
"""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Coroutine, Generator
    from typing import Any

    Task = Coroutine[Any, Any, None]


class Refused(Exception):
    def __init__(self, code: str) -> None:
        self.code = code


class Request:
    """Awaiting it gives the body of root's reply."""

    def __init__(self, kind: str, **body: Any) -> None:
        self.frame = {"version": 1, "kind": kind, "body": body}

    def __await__(self) -> Generator[Request, dict[str, Any], dict[str, Any]]:
        envelope = yield self
        reply: dict[str, Any] = envelope["body"]
        if envelope["kind"] == "failure":
            raise Refused(reply["code"])
        return reply


class Root:
    def __init__(self) -> None:
        self._requests = open(0, "wb", closefd=False)  # noqa: SIM115 (open for the process's life)
        self._waiting: dict[str, Task] = {}

    def advance(self, task: Task, reply: dict[str, Any] | None = None) -> None:
        """Runs the task up to its next request."""
        try:
            request = task.send(reply)
        except StopIteration:
            return
        self._waiting[str(id(task))] = task
        self._requests.write(json.dumps(request.frame | {"id": str(id(task))}).encode() + b"\n")
        self._requests.flush()

    def serve(self) -> None:
        with open(0, "rb", closefd=False) as replies:
            for envelope in map(json.loads, replies):
                self.advance(self._waiting.pop(envelope["reply_to"]), envelope)
