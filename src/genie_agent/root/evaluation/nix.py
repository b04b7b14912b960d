"""How Nix is run: its settings, its environment and its limits, defined once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from genie_agent.config.evaluation import Builder, Eval
from genie_agent.config.values import MIB
from genie_agent.sandbox.capture import Finished
from genie_agent.sandbox.cell import Limits
from genie_agent.sandbox.system import require_program

_SETTINGS = {
    "experimental-features": "nix-command flakes",
    "pure-eval": "true",
    "allow-import-from-derivation": "false",
    "accept-flake-config": "false",
    "substituters": "",
    "builders": "",
    # Nothing is ever built on this host.
    "max-jobs": "0",
    "build-users-group": "",
    "eval-cache": "false",
    "show-trace": "true",
    "warn-dirty": "false",
    "download-attempts": "1",
    # `--offline` would make it one second.
    "connect-timeout": "30",
    # The store is thrown away, so nothing is gained by making it durable.
    "fsync-metadata": "false",
    "use-sqlite-wal": "false",
    "gc-reserved-space": "0",
}


class Stage(Protocol):
    """The files that Nix will see, in a `Cell` or in a Pod."""

    tmp: str

    def expose(self, path: Path, at: str) -> str: ...

    def place(self, folder: Path, at: str) -> None: ...

    def copy_in(self, file: Path, at: str) -> None: ...


def command(*arguments: str) -> list[str]:
    return [str(require_program("nix")), *arguments, "--offline"]


def store(tmp: str) -> str:
    return f"{tmp}/store"


def without_store_prefix(finished: Finished, tmp: str) -> Finished:
    """The asker does not know the throwaway store."""
    outputs = finished.stdout, finished.stderr
    stdout, stderr = (output.replace(f"{store(tmp)}/nix/", "/nix/") for output in outputs)
    return replace(finished, stdout=stdout, stderr=stderr)


def builder_name(number: int) -> str:
    return f"builder-{number}"


def builder_settings(builders: Sequence[Builder]) -> dict[str, str]:
    machines = (
        f"ssh://{builder_name(number)} {','.join(builder.systems)} - 4 1 big-parallel"
        for number, builder in enumerate(builders)
    )
    return {"allow-import-from-derivation": "true", "builders": "; ".join(machines)}


def environment(tmp: str, settings: Eval, more: Mapping[str, str] = {}) -> dict[str, str]:
    """Built from nothing. Every file that Nix would read settings or a registry from is absent."""
    options = _SETTINGS | {"store": store(tmp), "flake-registry": f"{tmp}/no-registry.json", **more}
    return {
        "HOME": tmp,
        "TMPDIR": tmp,
        "USER": "genie",
        "PATH": f"{tmp}/bin:{require_program('git').parent}",
        "NIX_CONF_DIR": f"{tmp}/etc",
        "NIX_USER_CONF_FILES": "",
        "NIX_CONFIG": "\n".join(f"{name} = {value}" for name, value in options.items()),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ALLOW_PROTOCOL": "http:https:file",
        # Nix's own 384 MiB would take all of a small limit. Marker threads' stacks count too.
        "GC_INITIAL_HEAP_SIZE": str(min(384 * MIB, settings.memory_max // 4)),
        "GC_MARKERS": "1",
    }


def limits(settings: Eval) -> Limits:
    return Limits(settings.memory_max, settings.disk_max, settings.processes_max)
