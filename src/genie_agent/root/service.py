"""Starts root, and stops it again in the reverse order."""

import contextlib
from collections.abc import AsyncIterator

import structlog

from genie_agent.config.schema import Config
from genie_agent.daemon.lock import hold_lock
from genie_agent.daemon.tasks import running
from genie_agent.root.assembly import Parts, assemble
from genie_agent.root.experts.requests import ExpertRequests
from genie_agent.root.knowledge.index.upkeep import keep_fresh
from genie_agent.root.listeners import start_listeners
from genie_agent.sandbox.host import BASELINE
from genie_agent.wire.routes import listen_for

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def service(config: Config) -> AsyncIterator[Parts]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(hold_lock(config.state_dir / "ledger.lock", "genie-root"))
        parts = await assemble(config, stack)
        if not parts.sandbox.jailed:
            log.warning(f"bubblewrap is unusable: {parts.sandbox.problem}")
            log.warning(BASELINE)
        start_listeners(parts, stack)
        stack.enter_context(parts.evaluator.backend.serving())
        await stack.enter_async_context(running(parts.evaluator.keep_defaults_fresh()))
        await stack.enter_async_context(running(keep_fresh(config, parts.sandbox, parts.index)))
        await stack.enter_async_context(running(parts.janitor.run()))
        if config.governor.after_incidents:
            await stack.enter_async_context(running(parts.governor.watch_incidents()))
        for tier in config.experts.by_tier:
            table = ExpertRequests(tier, parts.escalations, parts.toolbox, parts.trees).table
            path = config.expert_socket(tier)
            await stack.enter_async_context(
                listen_for(config, f"dispatcher@{tier}", tier, path, table)
            )
        for channel in parts.channels.values():
            await channel.start(stack)
        log.info("ready", model=parts.model.model.id, jailed=parts.sandbox.jailed)
        yield parts


def reload(parts: Parts, config: Config) -> None:
    parts.upkeep.apply(config)
