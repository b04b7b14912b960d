"""What all evaluations share."""

import asyncio
from pathlib import Path
from typing import Any

from genie_agent.config.schema import Config
from genie_agent.core.redactor import Redactor
from genie_agent.core.slots import FairSlots, half
from genie_agent.root.evaluation import nar, pins
from genie_agent.root.evaluation.backend import Backend, Local
from genie_agent.root.evaluation.inputs import Inputs
from genie_agent.root.evaluation.memo import Memo
from genie_agent.root.evaluation.report import Report
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.host import Sandbox


class Resources:
    def __init__(
        self,
        config: Config,
        sandbox: Sandbox,
        redactor: Redactor,
        find_commit: pins.FindCommit | None,
    ) -> None:
        addresses, settings = AddressFilter(config.net.allow), config.eval
        self.settings = settings
        self.redactor = redactor
        self.inputs = Inputs(config.state_dir / "inputs", sandbox, addresses, settings)
        self.pins = pins.Pins(
            config.state_dir / "pins.json", self.inputs, settings.registry, find_commit
        )
        self.backend: Backend
        if settings.backend == "kubernetes":
            from genie_agent.root.evaluation.kubernetes.jobs import Jobs  # It needs an extra.

            self.backend = Jobs(config, self.inputs)
        else:
            self.backend = Local(settings, sandbox, addresses, self.inputs)
        self.slots = FairSlots(settings.max_concurrent, half(settings.max_concurrent))
        # Settings change only with a restart, which empties these.
        self.reports: Memo[Report] = Memo(256)
        self.declarations: Memo[dict[str, Any]] = Memo(64)
        self.locks: Memo[str] = Memo(64, pins.LIFE_S)
        # The configurations that need a store they can write.
        self.store_readers: Memo[bool] = Memo(256)
        # A turn asks twice: before the model, and to judge its patch.
        self.repairs: Memo[Any] = Memo(16, 600)
        self._digests: Memo[bytes] = Memo(256)

    def forget(self) -> None:
        for memo in (self.reports, self.repairs, self.declarations, self.locks, self.store_readers):
            memo.clear()
        self.pins.forget()

    async def digest(self, folder: Path) -> bytes:
        """A worktree's folder never changes, so its hash is taken once."""
        if (digest := self._digests.get(folder)) is None:
            digest, _ = await asyncio.to_thread(nar.nar_digest, folder)
            self._digests.put(folder, digest)
        return digest
