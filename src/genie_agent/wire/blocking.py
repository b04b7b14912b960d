"""The `genie` command's end of the wire. It needs neither asyncio nor pydantic to load."""

import contextlib
import json
import socket
from typing import Any


class Failed(Exception):
    """The daemon answered with a `failure`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def call(path: str, kind: str, body: dict[str, Any], key: str | None = None) -> dict[str, Any]:
    """One request on a connection of its own. Raises OSError if the daemon is not there."""
    request = {"version": 1, "id": "1", "kind": kind, "idempotency_key": key, "body": body}
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.connect(path)
        # A daemon that hangs up early has said why, and that is still there to be read.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            connection.sendall(json.dumps(request).encode() + b"\n")
        line = replies.readline()
    if not line.endswith(b"\n"):
        raise ConnectionResetError("the daemon closed the connection")
    answer = json.loads(line)
    reply: dict[str, Any] = answer["body"]
    if answer["kind"] == "failure":
        raise Failed(reply["code"], reply["message"])
    return reply
