"""Takes each answer from its flag, or asks for it at a terminal."""

import sys
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from genie_agent.cli.errors import UsageError

# Returns the answer as it is to be written, or raises ValueError with the remedy.
Reader = Callable[[str], str]


def as_setting(kind: Any) -> Reader:
    def read(text: str) -> str:
        try:
            return str(TypeAdapter(kind).validate_python(text))
        except ValidationError as error:
            raise ValueError(error.errors()[0]["ctx"]["error"]) from None

    return read


class Questions:
    def __init__(self, *, silent: bool) -> None:
        self.at_terminal = sys.stdin.isatty() and not silent

    def ask(
        self, flag: str, given: str | None, question: str, read: Reader, default: str | None = ""
    ) -> str:
        """A default of "" makes the answer optional, and None makes it required."""
        if given is not None:
            try:
                return read(given.strip())
            except ValueError as error:
                raise UsageError(f"{flag}: {error}.") from None
        if not self.at_terminal:
            if default is None:
                raise UsageError(f"{flag} is needed. {question}")
            return default
        while True:
            answer = self._read(f"{question} [{default}] " if default else f"{question} ")
            if not answer and default is not None:
                return default
            try:
                return read(answer)
            except ValueError as error:
                print(f"Please {error}.")

    def agrees(self, question: str) -> bool:
        return self.at_terminal and self._read(f"{question} [y/N] ").lower() in ("y", "yes")

    def _read(self, prompt: str) -> str:
        try:
            return input(prompt).strip()
        except EOFError:
            raise UsageError("stopped, and nothing was written.") from None
