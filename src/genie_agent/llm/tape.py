"""Records a daemon's exchanges with its model, and replays them with no model at all.

A tape is a folder with one file of JSON lines for each daemon: first what the model is like, then
the exchanges. It is made above the connection, so no key or address comes near it.
"""

import hashlib
import json
import os
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from genie_agent.config.locate import ConfigError
from genie_agent.config.models import Model, Tape
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import marked
from genie_agent.llm.client import ModelClient, ModelError, OverContext, or_embedded
from genie_agent.llm.embedded import catalog
from genie_agent.llm.reply import Reply


class _Label(BaseModel):
    """All of the model that shapes a request."""

    model: str
    context_tokens: int
    weak: bool


class _Exchange(BaseModel):
    request: dict[str, Any]
    reply: Reply | None = None
    error: str = ""
    over_context: bool = False
    busy: bool = False


def open_client(
    daemon: str, model: Model | None, key: str | None, tape: Tape | None, redactor: Redactor
) -> ModelClient:
    """For the configured model, or else the embedded one, or for a tape of either."""
    if tape and tape.mode == "replay":
        return _Player(tape.folder / f"{daemon}.jsonl", redactor)
    served = or_embedded(model)
    weak = model is None and served.id == catalog.FALLBACK.name
    if tape:
        return _Recorder(served, key, weak, tape.folder / f"{daemon}.jsonl", redactor)
    return ModelClient(served, key, weak=weak)


class _Recorder(ModelClient):
    def __init__(
        self, model: Model, key: str | None, weak: bool, file: Path, redactor: Redactor
    ) -> None:
        super().__init__(model, key, weak=weak)
        self._redactor = redactor
        label = _Label(model=model.id, context_tokens=model.context_tokens, weak=weak)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a+b") as stream:
                stream.seek(0)
                if not (first := stream.readline()):
                    stream.write(f"{label.model_dump_json()}\n".encode())
                elif first.strip() != label.model_dump_json().encode():
                    raise ConfigError(
                        f"tape.folder: {file} is of another model. Name a new folder."
                    )
                elif os.pread(stream.fileno(), 1, stream.seek(0, os.SEEK_END) - 1) != b"\n":
                    stream.write(b"\n")
        except OSError as error:
            raise ConfigError(f"tape.folder: cannot write {file}: {error.strerror}.") from None
        self._file = file

    async def complete(self, request: dict[str, Any], lane: str) -> Reply:
        try:
            reply = await super().complete(request, lane)
        except ModelError as error:
            too_long = isinstance(error, OverContext)
            self._append(
                _Exchange(request=request, error=str(error), over_context=too_long, busy=error.busy)
            )
            raise
        self._append(_Exchange(request=request, reply=reply))
        return reply

    def _append(self, exchange: _Exchange) -> None:
        redacted = self._redactor.redact_json(exchange.model_dump(exclude_defaults=True))
        with self._file.open("a", encoding="ascii") as stream:
            stream.write(f"{json.dumps(redacted)}\n")


class _Player(ModelClient):
    """A request that was made several times gets its replies in order, and then the last again."""

    def __init__(self, file: Path, redactor: Redactor) -> None:
        label, self._exchanges = _read(file)
        self._redactor = redactor
        # The address is never used.
        model = Model(base_url="http://tape.invalid", id=label.model)
        model = model.model_copy(update={"context_tokens": label.context_tokens})
        super().__init__(model, None, weak=label.weak)

    async def complete(self, request: dict[str, Any], lane: str) -> Reply:
        found = self._exchanges.get(_fingerprint(self._redactor.redact_json(request)))
        if not found:
            raise ModelError("this request is not on the tape (`tape.folder`); record it anew")
        exchange = found.popleft() if len(found) > 1 else found[0]
        if exchange.reply is None:
            kind = OverContext if exchange.over_context else ModelError
            raise kind(exchange.error, busy=exchange.busy)
        return exchange.reply


def _read(file: Path) -> tuple[_Label, dict[bytes, deque[_Exchange]]]:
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
                    exchanges[_fingerprint(exchange.request)].append(without_request)
    except OSError as error:
        remedy = 'Record it first, with mode = "record"'
        raise ConfigError(f"tape.folder: cannot read {file}: {error.strerror}. {remedy}.") from None
    except ValidationError:
        remedy = "Delete that line, or record the tape anew"
        raise ConfigError(f"tape.folder: line {number} of {file} is damaged. {remedy}.") from None
    return label, exchanges


def _fingerprint(request: dict[str, Any]) -> bytes:
    # What is left of a budget depends on which calls happen to be in flight.
    asked = {name: value for name, value in request.items() if name != "max_tokens"}
    return hashlib.sha256(marked(json.dumps(asked, sort_keys=True)).encode()).digest()
