"""The settings of how Nix is run."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from genie_agent.config import memory
from genie_agent.config.kubernetes import Kubernetes
from genie_agent.config.values import (
    GIB,
    MIB,
    Count,
    FilePath,
    Seconds,
    Section,
    Size,
    Url,
    lower_case,
)
from genie_agent.core.registry import DEFAULTS

_FORGES_AND_CHANNELS = [
    *("github.com", "*.github.com", "*.githubusercontent.com", "gitlab.com", "codeberg.org"),
    *("git.sr.ht", "nixos.org", "*.nixos.org"),
]
_NIXOS_KEY = "cache.nixos.org-1:6NCHdD59X431o0gWypbMrAURkbJ16ZPMQFGspcDShjY="


def _reference(text: str) -> str:
    if not re.fullmatch(r"(?:(?:\w+\+)?https?://|github:|gitlab:|sourcehut:)[!-~]+", text):
        raise ValueError('write a public flake reference, such as "github:NixOS/nixpkgs/master"')
    return text


_Reference = Annotated[str, AfterValidator(_reference)]


class Builder(Section):
    host: Annotated[str, Field(pattern=r"^\w[\w.@:-]*$")]
    """Such as `nix@builder.example.org`. Nix there must trust that user."""
    port: Annotated[int, Field(gt=0, lt=65536)] = 22
    """Its SSH port."""
    key_file: FilePath
    """Its SSH key."""
    known_hosts: FilePath | None = None
    """A file with its host key. Default: ssh's own."""
    systems: list[Annotated[str, Field(pattern=r"^[\w-]+$")]] = Field(default=["x86_64-linux"])
    """What it can build."""


class Eval(Section):
    backend: Annotated[Literal["local", "kubernetes"], BeforeValidator(lower_case)] = "local"
    """Where evaluations run: in this host's jail, or as [Kubernetes Jobs](kubernetes.md)."""
    timeout_s: Seconds = 120
    """Bounds one run of Nix."""
    memory_max: Annotated[Size, Field(ge=64 * MIB)] = 4 * GIB
    """Bounds its memory. Default: 4GiB, or less to [fit the host](evaluation.md#limits)."""
    disk_max: Annotated[Size, Field(ge=16 * MIB)] = 2 * GIB
    """Bounds its throwaway store, which is held in memory too, and its downloads. Default:
    2GiB, or less to fit the host."""
    processes_max: Annotated[int, Field(ge=32)] = 256
    """Bounds its processes and threads."""
    max_concurrent: Count = 4
    """Bounds evaluations at once. Askers take turns for them, and none gets more than half. The
    same holds for fetches, which are counted apart. Default: 4, or less to fit the host."""
    fetch_timeout_s: Seconds = 300
    """Bounds one clone, or the fetch of one input."""
    fetch_hosts: list[Annotated[str, BeforeValidator(lower_case)]] = _FORGES_AND_CHANNELS
    """Globs of the hosts that an evaluation may fetch from, besides those in `net.allow`."""
    input_cache_size: Size = 10 * GIB
    """Bounds the disk space of all cached inputs."""
    registry: Annotated[
        dict[Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")], _Reference],
        AfterValidator(lambda own: DEFAULTS | own),
    ] = DEFAULTS
    """What [stands in](evaluation.md#the-registry) for `<nixpkgs>`, `<home-manager>` and inputs
    without a url: a flake reference for each name. Default: see there."""
    substituters: list[Url] = Field(default=["https://cache.nixos.org"])
    """Binary caches for [trusted evaluations](evaluation.md#trusted-evaluation)."""
    trusted_public_keys: list[Annotated[str, Field(pattern=r"^[\w.-]+:[\w+/=]+$")]] = Field(
        default=[_NIXOS_KEY]
    )
    """The keys that they sign with. Default: that of `cache.nixos.org`."""
    builders: list[Builder] = Field(default_factory=list)
    """Remote builders for [trusted evaluations](evaluation.md#trusted-evaluation), each an
    `[[eval.builders]]` table."""
    kubernetes: Kubernetes | None = None
    """The cluster, which the backend `"kubernetes"` needs."""

    def model_post_init(self, _context: object) -> None:
        if self.backend == "local":
            limits = self.model_dump(include=memory.KEYS)
            self.__dict__.update(memory.fitted(limits, self.model_fields_set, memory.available()))

    @model_validator(mode="after")
    def _cluster_is_named(self) -> Self:
        if self.backend == "kubernetes" and self.kubernetes is None:
            raise ValueError('the backend "kubernetes" needs an [eval.kubernetes] table; add one')
        return self
