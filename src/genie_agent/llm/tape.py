"""Records a daemon's exchanges with its model, and replays them with no model at all.

A tape is a folder with one file of JSON lines for each daemon: first what the model is like, then
the exchanges. It is made above the connection, so no key or address comes near it.
"""

import hashlib
import json
import os
import re
from collections import defaultdict, deque
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from genie_agent.config.locate import ConfigError
from genie_agent.config.models import Model, Tape
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import marked
from genie_agent.llm import today
from genie_agent.llm.client import ModelClient, ModelError, OverContext, or_embedded
from genie_agent.llm.embedded import catalog
from genie_agent.llm.reply import Reply
from genie_agent.llm.thoughts import without_thoughts

# What names a request on a tape of format 1: the text that is judged, the first line of a post,
# which is the model's, or that of the question.
_SUBJECTS = {
    "verdict_in": re.compile(r"(?s)<text>\n(.*?)\n</text>"),
    "verdict_out": re.compile(r"<text>\n(.*)"),
}
_QUESTION = re.compile(r'(?: writes:\n|Question: |source="question">\n)(.*)')


class _Label(BaseModel):
    """All of the model that shapes a request."""

    model: str
    context_tokens: int
    weak: bool
    # Format 1 has prompts that are worded otherwise today.
    format: int = 1


class _Exchange(BaseModel):
    request: dict[str, Any]
    reply: Reply | None = None
    error: str = ""
    over_context: bool = False
    busy: bool = False
    down: bool = False


def open_client(
    daemon: str,
    model: Model | None,
    key: str | None,
    tape: Tape | None,
    redactor: Redactor,
    standby_key: str | None = None,
) -> ModelClient:
    """For the configured model, or else the embedded one, or for a tape of either."""
    if tape and tape.mode == "replay":
        return _Player(tape.folder / f"{daemon}.jsonl", redactor)
    served = or_embedded(model)
    weak = model is None and served.id == catalog.FALLBACK.name
    if tape:
        return _Recorder(served, key, standby_key, weak, tape.folder / f"{daemon}.jsonl", redactor)
    return ModelClient(served, key, weak=weak, standby_key=standby_key)


class _Recorder(ModelClient):
    def __init__(
        self,
        model: Model,
        key: str | None,
        standby_key: str | None,
        weak: bool,
        file: Path,
        redactor: Redactor,
    ) -> None:
        super().__init__(model, key, weak=weak, standby_key=standby_key)
        self._redactor = redactor
        label = _Label(model=model.id, context_tokens=model.context_tokens, weak=weak, format=2)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a+b") as stream:
                stream.seek(0)
                if not (first := stream.readline()):
                    stream.write(f"{label.model_dump_json()}\n".encode())
                elif not _same_model(first, label):
                    raise ConfigError(
                        f"tape.folder: {file} is of another model. Name a new folder."
                    )
                elif os.pread(stream.fileno(), 1, stream.seek(0, os.SEEK_END) - 1) != b"\n":
                    stream.write(b"\n")
        except OSError as error:
            raise ConfigError(f"tape.folder: cannot write {file}: {error.strerror}.") from None
        self._file = file

    async def complete(self, request: dict[str, Any], lane: str) -> Reply:
        asked = _as_taped(request)
        try:
            reply = await super().complete(request, lane)
        except ModelError as error:
            too_long = isinstance(error, OverContext)
            kinds: dict[str, Any] = {
                "over_context": too_long,
                "busy": error.busy,
                "down": error.down,
            }
            self._append(_Exchange(request=asked, error=str(error), **kinds))
            raise
        self._append(_Exchange(request=asked, reply=replace(reply, thoughts=None)))
        return reply

    def _append(self, exchange: _Exchange) -> None:
        redacted = self._redactor.redact_json(exchange.model_dump(exclude_defaults=True))
        with self._file.open("a", encoding="ascii") as stream:
            stream.write(f"{json.dumps(redacted)}\n")


class _Player(ModelClient):
    """A request that was made several times gets its replies in order, and then the last again."""

    def __init__(self, file: Path, redactor: Redactor) -> None:
        label, self._exchanges, self._outlines = _read(file)
        self._redactor = redactor
        # The address is never used.
        model = Model(base_url="http://tape.invalid", id=label.model)
        model = model.model_copy(update={"context_tokens": label.context_tokens})
        super().__init__(model, None, weak=label.weak)

    async def complete(self, request: dict[str, Any], lane: str) -> Reply:
        request = self._redactor.redact_json(request)
        found = self._exchanges.get(_fingerprint(request)) or self._nearest(request)
        if not found:
            raise ModelError("this request is not on the tape (`tape.folder`); record it anew")
        while len(found) > 1 and found[0].down:  # The turn waited that out.
            found.popleft()
        exchange = found.popleft() if len(found) > 1 else found[0]
        if exchange.reply is None:
            kind = OverContext if exchange.over_context else ModelError
            raise kind(exchange.error, busy=exchange.busy)
        return exchange.reply

    def _nearest(self, request: dict[str, Any]) -> deque[_Exchange] | None:
        if not self._outlines:
            return None
        wanted = _Outline.of(request)
        alike = {
            key: -len(wanted.words ^ each.words)
            for key, each in self._outlines.items()
            if each.step == wanted.step
        }
        return self._exchanges[max(alike, key=alike.__getitem__)] if alike else None


class _Outline(NamedTuple):
    """A request less Genie's own wording."""

    # What it is for, how many tools the turn has used, and what it is about.
    step: tuple[str, int, str]
    words: frozenset[str]

    @classmethod
    def of(cls, request: dict[str, Any]) -> Self:
        purpose = request.get("response_format", {}).get("json_schema", {}).get("name", "")
        messages = request.get("messages", [])
        said = "\n\n".join(str(m.get("content")) for m in messages if m.get("role") == "user")
        results = sum(message.get("role") == "tool" for message in messages)
        subject = "".join(_SUBJECTS.get(purpose, _QUESTION).findall(said)[-1:])
        return cls((purpose, results, subject), frozenset(said.split()))


def _same_model(line: bytes, label: _Label) -> bool:
    try:
        return _Label.model_validate_json(line).model_copy(update={"format": label.format}) == label
    except ValidationError:
        return False


def _as_taped(request: dict[str, Any]) -> dict[str, Any]:
    return request | {"messages": list(map(without_thoughts, request["messages"]))}


def _read(file: Path) -> tuple[_Label, dict[bytes, deque[_Exchange]], dict[bytes, _Outline]]:
    outlines: dict[bytes, _Outline] = {}
    exchanges: dict[bytes, deque[_Exchange]] = defaultdict(deque)
    number = 1
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            label = _Label.model_validate_json(lines.readline())
            for line in lines:
                number += 1
                if line.strip():
                    exchange = _Exchange.model_validate_json(line)
                    without_request = exchange.model_copy(update={"request": {}})
                    exchanges[key := _fingerprint(exchange.request)].append(without_request)
                    if label.format == 1:
                        outlines[key] = _Outline.of(exchange.request)
    except OSError as error:
        remedy = 'Record it first, with mode = "record"'
        raise ConfigError(f"tape.folder: cannot read {file}: {error.strerror}. {remedy}.") from None
    except ValidationError:
        remedy = "Delete that line, or record the tape anew"
        raise ConfigError(f"tape.folder: line {number} of {file} is damaged. {remedy}.") from None
    return label, exchanges, outlines


def _fingerprint(request: dict[str, Any]) -> bytes:
    # What is left of a budget depends on which calls happen to be in flight.
    asked = {name: value for name, value in request.items() if name != "max_tokens"}
    # Thoughts are not taped, and with them come the server's own ids and grouping of calls.
    calls = [c["function"] for m in asked.get("messages", []) for c in m.get("tool_calls", [])]
    said = [(m.get("role"), m["content"]) for m in asked.get("messages", []) if m.get("content")]
    text = json.dumps(asked | {"messages": [said, calls]}, sort_keys=True)
    return hashlib.sha256(marked(today.SENTENCE.sub("", text)).encode()).digest()
