"""How Nix is run: its settings, its environment and its limits, defined once."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Protocol

import re2

from genie_agent.config.evaluation import Eval
from genie_agent.config.values import MIB
from genie_agent.core.errors import Refused
from genie_agent.sandbox import process_group
from genie_agent.sandbox.capture import Finished
from genie_agent.sandbox.jail import Jail, Limits
from genie_agent.sandbox.system import require_program

_OLDEST = (2, 18)
_versions: dict[Path, str] = {}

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
    """The files that Nix will see, in a `Jail` or in a Pod."""

    tmp: str

    def expose(self, path: Path, at: str) -> str: ...

    def place(self, folder: Path, at: str) -> None: ...

    def copy_in(self, file: Path, at: str) -> None: ...


def command(*arguments: str) -> list[str]:
    return [str(require_program("nix")), *arguments, "--offline"]


def show_programs(jail: Jail) -> str:
    """Returns Nix's path. It runs git for some inputs."""
    jail.program("git")
    return jail.program("nix")


async def require_new_enough() -> str:
    """Returns the version. Raises Refused where nixpkgs would abort with an error of its own."""
    program = require_program("nix")
    if program not in _versions:
        asking = await process_group.start(
            program, "--version", stdout=PIPE, stderr=DEVNULL, env={}
        )
        _versions[program] = (await asking.communicate())[0].decode(errors="replace")
    found = re2.search(r"(\d+)\.(\d+)\S*\s*$", _versions[program].partition("\n")[0])
    if not found or (int(found[1]), int(found[2])) < _OLDEST:
        version, oldest = found[0].strip() if found else "unknown", ".".join(map(str, _OLDEST))
        cause = f"Genie's own Nix ({version}) is too old: nixpkgs needs {oldest} or newer."
        raise Refused("nix", cause)
    return str(found[0].strip())


def store(tmp: str) -> str:
    return f"{tmp}/store"


def without_store_prefix(finished: Finished, tmp: str) -> Finished:
    """The asker does not know the throwaway store."""
    outputs = finished.stdout, finished.stderr
    stdout, stderr = (output.replace(f"{store(tmp)}/nix/", "/nix/") for output in outputs)
    return replace(finished, stdout=stdout, stderr=stderr)


def builder_name(number: int) -> str:
    return f"builder-{number}"


def trusted_settings(settings: Eval) -> dict[str, str]:
    """What lets import-from-derivation finish: the rest of nixpkgs comes from binary caches."""
    machines = (
        f"ssh://{builder_name(number)} {','.join(builder.systems)} - 4 1 big-parallel"
        for number, builder in enumerate(settings.builders)
    )
    return {
        "allow-import-from-derivation": "true",
        "builders": "; ".join(machines),
        "builders-use-substitutes": "true",
        "substitute": "true",
        "always-allow-substitutes": "true",
        "substituters": " ".join(settings.substituters),
        "trusted-public-keys": " ".join(settings.trusted_public_keys),
    }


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
