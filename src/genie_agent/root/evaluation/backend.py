"""Where Nix runs: what a backend is asked, and the one that uses this host's jail."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from genie_agent.config.evaluation import Eval
from genie_agent.core.lockfile import LockedInput
from genie_agent.root.evaluation import nix
from genie_agent.root.evaluation.builders import Builders
from genie_agent.root.evaluation.inputs import Inputs
from genie_agent.sandbox import capture
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.capture import Finished
from genie_agent.sandbox.egress import Egress
from genie_agent.sandbox.host import Sandbox


@dataclass(frozen=True)
class Run:
    # Exposes the files that it needs, and returns Nix's command line.
    command: Callable[[nix.Stage], list[str]]
    # The folder that holds the thread's worktrees, and the hash of the one that is exposed.
    owner: Path
    digest: bytes
    inputs: Sequence[LockedInput]
    trusted: bool
    online: bool


class Backend(Protocol):
    async def run(self, run: Run) -> Finished:
        """Runs Nix once, in a store of its own. Cancelling it stops Nix."""

    async def forget(self, thread: str) -> None:
        """Removes whatever is still held for that thread."""

    def serving(self) -> contextlib.AbstractContextManager[None]:
        """Root holds this until it stops. What is cancelled later may be left for the next root."""


class Local:
    def __init__(
        self, settings: Eval, sandbox: Sandbox, addresses: AddressFilter, inputs: Inputs
    ) -> None:
        self._settings = settings
        self._sandbox = sandbox
        self._addresses = addresses
        self._inputs = inputs
        self._builders = Builders(settings.builders)

    async def run(self, run: Run) -> Finished:
        settings = self._settings
        more = nix.trusted_settings(settings) if run.trusted else {}
        caches = [urlsplit(url).hostname or "" for url in settings.substituters if run.trusted]
        egress = Egress(self._addresses, [*settings.fetch_hosts, *caches], settings.disk_max)
        with self._sandbox.jail(nix.limits(settings)) as jail:
            async with (
                self._inputs.lent(jail, run.inputs),
                self._builders.relayed(jail, wanted=run.trusted),
            ):
                nix.show_programs(jail)
                command = run.command(jail)
                env = nix.environment(jail.tmp, settings, more)
                network = egress if run.online else None
                finished = await capture.run(jail, command, env, settings.timeout_s, network)
        return nix.without_store_prefix(finished, jail.tmp)

    async def forget(self, thread: str) -> None:
        """A jail leaves nothing behind."""

    def serving(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()
