"""One thread, seen from the terminal."""

import os
import sys
from argparse import Namespace
from typing import Any

from genie_agent.cli import display
from genie_agent.cli.errors import UsageError
from genie_agent.cli.link import Link

_LONGEST_INPUT = 1024 * 1024


def read_text(argument: str) -> str:
    """The argument, or for `-` standard input."""
    data = sys.stdin.buffer.read(_LONGEST_INPUT + 1) if argument == "-" else os.fsencode(argument)
    if len(data) > _LONGEST_INPUT:
        raise UsageError("the text is far over `limits.message_size`. Send the part that matters.")
    if b"\0" in data:
        raise UsageError("the text is binary or UTF-16. Send it as UTF-8.")
    if text := data.decode("utf-8-sig", errors="replace").strip():
        return text
    raise UsageError("the text is empty.")


class Conversation:
    def __init__(self, link: Link, arguments: Namespace) -> None:
        self.thread: str = arguments.thread or os.urandom(4).hex()
        self._link = link
        self._speak_as: str | None = arguments.speak_as
        self._as_json: bool = getattr(arguments, "json", False)

    def say(self, text: str, flake: dict[str, Any] | None = None) -> bool:
        """Prints posts until nothing is in flight, and returns whether `text` was answered."""
        asked = self._submit(text, flake)
        try:
            return self._print_posts(asked)
        except KeyboardInterrupt:
            self._submit("!stop", None)  # Or the next start would take the question up again.
            raise

    def _submit(self, text: str, flake: dict[str, Any] | None) -> int:
        message = {"thread": self.thread, "text": text, "speak_as": self._speak_as, "flake": flake}
        return int(self._link.call("ask", message, key=os.urandom(16).hex())["position"])

    def _print_posts(self, asked: int) -> bool:
        after, answered, in_flight = asked, False, True
        while in_flight:
            update = self._next_posts(after)
            for numbered in update["posts"]:
                display.print_post(self.thread, numbered["post"], as_json=self._as_json)
                if numbered["in_reply_to"] == asked:
                    answered = not numbered["post"]["failed"]
                after = numbered["position"]
            in_flight = update["in_flight"]
        return answered

    def _next_posts(self, after: int) -> dict[str, Any]:
        with display.spinner() as show:
            progress = "" if show else None
            while True:
                request = {"thread": self.thread, "after": after, "progress": progress}
                update = self._link.call("follow", request)
                if update["posts"] or not update["in_flight"]:
                    return update
                if show:
                    show(progress := update["progress"])


def flake_argument(arguments: Namespace) -> dict[str, Any] | None:
    if arguments.flake is None:
        return None
    from genie_agent.cli.snapshot import pack_flake

    return pack_flake(arguments.flake, arguments.config)
