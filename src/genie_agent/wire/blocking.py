"""The `genie` command's end of the wire. It needs neither asyncio nor pydantic to load."""

import contextlib
import json
import select
import socket
from collections.abc import Iterator
from typing import Any

FROZEN = "frozen"
PATIENCE_S = 8

# After this long without a reply, the daemon is asked whether it still runs at all.
_QUIET_S = 2
# Up to this size, starting a child for the files would cost more than the work.
_IN_FRAME_SIZE = 2 * 1024 * 1024


class Failed(Exception):
    """The daemon answered with a `failure`, or it is `FROZEN`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def call(
    path: str,
    kind: str,
    body: dict[str, Any],
    key: str | None = None,
    patience_s: float = PATIENCE_S,
) -> dict[str, Any]:
    """One request on a connection of its own. Raises OSError if the daemon is not there.

    The reply may take any time, so long as the daemon shows within `patience_s` that it runs.
    """
    try:
        with _sent(path, kind, body, key, patience_s) as connection:
            while not select.select([connection], [], [], _QUIET_S)[0]:
                # Any reply will do, a refusal too. A daemon that has gone closes the first one.
                with (
                    contextlib.suppress(ConnectionError, FileNotFoundError),
                    _sent(path, "ping", {}, None, patience_s) as probe,
                ):
                    probe.recv(1)
            with connection.makefile("rb") as replies:
                line = replies.readline()
    except (TimeoutError, BlockingIOError):  # The second: its queue of connections is full.
        problem = f"the daemon on {path} has not answered for {patience_s:g} s"
        raise Failed(FROZEN, f"{problem}. See its log, and restart it.") from None
    if not line.endswith(b"\n"):
        raise ConnectionResetError("the daemon closed the connection")
    answer = json.loads(line)
    reply: dict[str, Any] = answer["body"]
    if answer["kind"] == "failure":
        raise Failed(reply["code"], reply["message"])
    return reply


@contextlib.contextmanager
def _sent(
    path: str, kind: str, body: dict[str, Any], key: str | None, patience_s: float
) -> Iterator[socket.socket]:
    body, attached = _large_files_apart(body)
    request = {"version": 1, "id": "1", "kind": kind, "idempotency_key": key, "body": body}
    request["attached"] = len(attached)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(patience_s)
        connection.connect(path)
        # A daemon that hangs up early has said why, and that is still there to be read.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            connection.sendall(json.dumps(request).encode() + b"\n")
            connection.sendall(attached)
        yield connection


def _large_files_apart(body: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    """Root hands what is attached to a child unread. A long frame would hold its loop."""
    if flake := body.get("flake"):
        flake, attached = _large_files_apart(flake)
        return body | {"flake": flake}, attached
    if isinstance(source := body.get("source"), dict):
        files = json.dumps(source["files"]).encode()
        if len(files) > _IN_FRAME_SIZE:
            return body | {"source": source | {"files": []}}, files
    return body, b""
