"""Puts root together, and takes it apart again in the reverse order."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

import structlog

from genie_agent.config.credentials import build_redactor, read_credential
from genie_agent.config.schema import Config
from genie_agent.daemon.lock import hold_lock
from genie_agent.daemon.logs import configure_logs
from genie_agent.llm.client import ModelClient, or_embedded
from genie_agent.llm.embedded import catalog
from genie_agent.root import preflight
from genie_agent.root.activity import Activity
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.experts.desk import Desk
from genie_agent.root.experts.errands import Errands
from genie_agent.root.guard import Guard
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.library import Library
from genie_agent.root.parts import Parts
from genie_agent.root.repositories import Repositories
from genie_agent.root.rooms.courier import Courier
from genie_agent.root.rooms.events import RoomEvents
from genie_agent.root.rooms.link import RoomLink
from genie_agent.root.rooms.presence import Presence
from genie_agent.root.scheduler import Scheduler
from genie_agent.root.terminal import Terminal
from genie_agent.root.trees import TreeStore
from genie_agent.root.waits import Expiry
from genie_agent.root.web.clients import WebClients
from genie_agent.root.workers import Workers
from genie_agent.sandbox import cgroup
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.host import BASELINE
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import FRAME_SIZE
from genie_agent.wire.server import is_operator, is_own_user, listen

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def service(config: Config) -> AsyncIterator[Parts]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(hold_lock(config.state_dir / "ledger.lock", "genie-root"))
        parts = await _assemble(config, stack)
        stack.push_async_callback(Scheduler(parts).close)
        stack.callback(Expiry(parts.ledger).close)
        if config.matrix:
            stack.push_async_callback(Courier(parts).close)
            stack.push_async_callback(Presence(parts).close)
            await stack.enter_async_context(
                listen(config.channel_socket, RoomEvents(parts).table, is_own_user)
            )
        stack.push_async_callback(Errands(parts).close)
        for tier in parts.dispatchers:
            table = Desk(parts, tier).table
            await stack.enter_async_context(listen(config.expert_socket(tier), table, is_own_user))
        terminal = Terminal(parts)
        if config.operator_group:
            config.runtime_dir.chmod(0o711)
        admits = partial(is_operator, group=config.operator_group)
        snapshot_size = config.limits.worktree_size * 4 // 3 + config.limits.worktree_files * 256
        await stack.enter_async_context(
            listen(config.root_socket, terminal.table, admits, FRAME_SIZE + snapshot_size)
        )
        log.info("ready", model=parts.model.model.id, jailed=parts.sandbox.jailed)
        yield parts


async def _assemble(config: Config, stack: contextlib.AsyncExitStack) -> Parts:
    key = read_credential(config, "model.key_file")
    read_token = read_credential(config, "github.read_token_file")
    broker_token = read_credential(config, "github.broker_token_file")
    redactor = build_redactor(config, key, read_token, broker_token)
    configure_logs("root", redactor)
    model = ModelClient(or_embedded(config.model), key)
    stack.push_async_callback(model.close)
    delegation = cgroup.claim()
    sandbox = replace(await preflight.check(config), delegation=delegation)
    if not sandbox.jailed:
        log.warning(f"bubblewrap is unusable: {sandbox.problem}")
        log.warning(BASELINE)
    ledger = stack.enter_context(contextlib.closing(Ledger(config.state_dir, redactor)))
    guard = Guard(config.guard_socket, config.guard_timeout_s)
    stack.push_async_callback(guard.close)
    workers = Workers(sandbox, config.limits.worker_idle_s, config.limits.active_threads)
    stack.push_async_callback(workers.close)
    rooms = RoomLink(config.matrix_socket)
    stack.push_async_callback(rooms.close)
    dispatchers = {tier: Client(config.dispatcher_socket(tier)) for tier in config.experts.by_tier}
    for dispatcher in dispatchers.values():
        stack.push_async_callback(dispatcher.close)
    return Parts(
        config=config,
        redactor=redactor,
        ledger=ledger,
        activity=Activity(),
        guard=guard,
        model=model,
        weak_model=config.model is None and model.model.id == catalog.FALLBACK.name,
        sandbox=sandbox,
        workers=workers,
        evaluator=Evaluator(config, sandbox, redactor),
        repositories=Repositories(config, sandbox),
        trees=TreeStore(config.state_dir / "worktrees", config.limits, redactor),
        library=Library(config.notes),
        rooms=rooms,
        dispatchers=dispatchers,
        web=WebClients(config, read_token, broker_token),
        addresses=AddressFilter(config.net.allow),
    )
