"""The worker's end of the wire: standard input is a socket to root, bound to one thread."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Refused(Exception):
    def __init__(self, code: str) -> None:
        self.code = code


class Root:
    def __init__(self) -> None:
        self._replies = open(0, "rb", closefd=False)  # noqa: SIM115 (open for the process's life)
        self._requests = open(0, "wb", closefd=False)  # noqa: SIM115

    def call(self, kind: str, **body: Any) -> dict[str, Any]:
        frame = json.dumps({"version": 1, "id": "1", "kind": kind, "body": body})
        self._requests.write(frame.encode() + b"\n")
        self._requests.flush()
        line = self._replies.readline()
        if not line:
            raise SystemExit
        envelope = json.loads(line)
        reply: dict[str, Any] = envelope["body"]
        if envelope["kind"] == "failure":
            raise Refused(reply["code"])
        return reply
