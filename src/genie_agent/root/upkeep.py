"""Reloads and examines the daemons for the operator, who can reach only root."""

import asyncio
import contextlib
from pathlib import Path
from typing import TypeVar

from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.daemon import examination
from genie_agent.daemon.reload import Reloader
from genie_agent.root import preflight
from genie_agent.root.knowledge.library import Library
from genie_agent.root.policy.settings import Settings
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.envelope import Body
from genie_agent.wire.routes import client_for
from genie_agent.wire.server import Table
from genie_agent.wire.upkeep import Examine, Examined, Reload, Reloaded

Reply = TypeVar("Reply", bound=Body)

_RELOAD_PATIENCE_S = 20


class Upkeep:
    def __init__(self, settings: Settings, sandbox: Sandbox, library: Library) -> None:
        self._settings = settings
        self._sandbox = sandbox
        self._library = library
        self._config = config = settings.config
        self._examine_root = examination.examiner(config, "root")
        # Each other daemon's name as a link, and its socket.
        self._routes: dict[str, tuple[str, Path]] = {"guard": ("guard", config.guard_socket)}
        for tier in config.experts.by_tier:
            self._routes[f"dispatcher@{tier}"] = tier, config.dispatcher_socket(tier)
        if config.matrix:
            self._routes["matrix"] = "matrix", config.matrix_socket
        self.table: Table = {Examine: self._examine, Reload: self._reload}

    def apply(self, config: Config) -> None:
        """Takes all of the new settings, or raises and takes none."""
        preflight.check_tool_names(config)
        preflight.check_admission(config, self._sandbox)
        self._library.read(config.notes)
        self._settings.configure(config)

    async def _reload(self, request: Reload) -> Reloaded:
        reloaded = await Reloader(self._config, self.apply).reload(request)
        if "matrix" in self._routes:
            try:
                await self._pass_on("matrix", request, Reloaded, _RELOAD_PATIENCE_S)
            except Refused as refusal:
                if refusal.code != "down":  # It reads the file when it starts.
                    problem = f"genie-root has reloaded, but not genie-matrix: {refusal}"
                    raise Refused("partly", problem) from None
        return reloaded

    async def _examine(self, request: Examine) -> Examined:
        if request.daemon == "root":
            return await self._examine_root(request)
        if request.daemon not in self._routes:
            raise Refused("down", "genie-root was started without it.")
        return await self._pass_on(request.daemon, request, Examined, examination.PATIENCE_S + 5)

    async def _pass_on(
        self, daemon: str, request: Body, reply: type[Reply], patience_s: float
    ) -> Reply:
        client = client_for(self._config, *self._routes[daemon])
        try:
            async with contextlib.AsyncExitStack() as stack, asyncio.timeout(patience_s):
                stack.push_async_callback(client.close)
                return await client.call_once(request, reply)
        except TimeoutError:
            raise Refused("timeout", f"it did not answer in {patience_s:g} s.") from None
        except OSError:
            raise Refused("down", "genie-root cannot reach it.") from None
