"""The settings of the models: tier 1, where its loop runs, the guards, and tapes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PrivateAttr

from genie_agent.config.values import (
    Count,
    FilePath,
    Seconds,
    Section,
    Url,
    lower_case,
)

# Genie's reading of a reply depends on these.
_OWN_FIELDS = {"model", "messages", "tools", "tool_choice", "response_format", "n"}


def _extra(fields: dict[str, Any]) -> dict[str, Any]:
    if taken := _OWN_FIELDS.intersection(fields):
        raise ValueError(f"Genie sets `{min(taken)}` itself; remove it")
    return fields


class ServedModel(Section):
    base_url: Url
    """An OpenAI-compatible server, such as `http://127.0.0.1:8080/v1`."""
    id: Annotated[str, Field(min_length=1)]
    """The model's name there."""
    key_file: FilePath | None = None
    """Sent as a bearer token."""
    ca_file: FilePath | None = None
    """Certificate authorities to trust beside the system's, in PEM."""
    reasoning: Annotated[
        Literal["default", "off", "low", "medium", "high"], BeforeValidator(lower_case)
    ] = "default"
    """How much a model that can think does so. `"default"` leaves it to the server."""
    extra: Annotated[dict[str, JsonValue], AfterValidator(_extra)] = Field(default_factory=dict)
    """More [fields for each request](model-servers.md#extra-fields), such as `top_k = 20`."""


class Model(ServedModel):
    standby: ServedModel | None = None
    """A second model, which [takes over](model-servers.md#outages) while this one fails. It needs
    as much context."""
    max_concurrent: Count = 4
    """Bounds calls in flight, and with them [the turns that run at once](faults.md#under-overload).
    Askers take turns for them."""
    context_tokens: Annotated[int, Field(ge=4096)] = 16384
    """What the server gives one request. [Model servers](model-servers.md) says how to set that."""
    timeout_s: Seconds = 300
    """Bounds one call, with its two retries."""

    _socket: Path | None = PrivateAttr(default=None)

    @property
    def socket(self) -> Path | None:
        """Where the embedded model listens, in place of the host in `base_url`."""
        return self._socket

    def at_socket(self, socket: Path) -> Self:
        model = self.model_copy()
        model._socket = socket
        return model


def for_guard(model: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """`[guard.model]` as written, over what it inherits from `[model]`."""
    elsewhere = own.get("base_url", model.get("base_url")) != model.get("base_url")
    left_out = ("key_file", "standby", *["extra"] * elsewhere)
    table = {k: v for k, v in model.items() if k not in left_out} | {"reasoning": "off"} | own
    standby, own_standby = None if elsewhere else model.get("standby"), own.get("standby", {})
    if isinstance(own_standby, dict) and (own_standby or isinstance(standby, dict)):
        table["standby"] = for_guard(standby if isinstance(standby, dict) else {}, own_standby)
    return table


class Tape(Section):
    mode: Annotated[Literal["record", "replay"], BeforeValidator(lower_case)]
    """`"record"` appends to the tape, and `"replay"` answers from it."""
    folder: FilePath
    """Holds `root.jsonl` and `guard.jsonl`. `genie score` uses a subfolder for each strategy, and
    one for the guard."""


class Guard(Section):
    model: Model | None = None
    """The same keys as `[model]`. Each defaults to its value there, but `reasoning` is `"off"`,
    no `key_file` is inherited, and `extra` and `standby` only along with `base_url`.
    Default: `[model]`."""
    timeout_s: Seconds | None = None
    """Bounds the wait for a verdict, queueing included. Default: 60; embedded: 300."""


class Executor(Section):
    start: Annotated[list[str], Field(min_length=1)]
    """Runs `python3 FOLDER` in a container. The worker must connect within 60 s. If it does not,
    the turn fails; no local worker takes its place."""
    stop: Annotated[list[str], Field(min_length=1)]
    """Removes that container."""


class Tier1(Section):
    executor: Executor | None = None
    """Two commands that run each [worker in a container](configuration.md#workers-in-containers),
    in place of bubblewrap."""
