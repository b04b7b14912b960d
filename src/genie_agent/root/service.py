"""Puts root together, and takes it apart again in the reverse order."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

import structlog

from genie_agent.config.credentials import build_redactor, read_credential
from genie_agent.config.schema import Config
from genie_agent.daemon.lock import hold_lock
from genie_agent.daemon.logs import configure_logs
from genie_agent.llm.tape import open_client
from genie_agent.readers.runner import Readers
from genie_agent.root import preflight
from genie_agent.root.activity import Activity
from genie_agent.root.archive.archivist import Archivist
from genie_agent.root.archive.janitor import Janitor
from genie_agent.root.archive.stores import store_for
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.experts.desk import Desk
from genie_agent.root.experts.errands import Errands
from genie_agent.root.governor.settings import read_overlay
from genie_agent.root.guard import Guard
from genie_agent.root.launchers import launcher_for
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.library import Library
from genie_agent.root.memory.learner import Learner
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
from genie_agent.root.web.commits import commit_finder
from genie_agent.root.workers import Workers
from genie_agent.sandbox import cgroup
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.host import BASELINE
from genie_agent.wire.envelope import FRAME_SIZE
from genie_agent.wire.routes import client_for, listen_for
from genie_agent.wire.server import is_account, is_operator, listen

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def service(config: Config) -> AsyncIterator[Parts]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(hold_lock(config.state_dir / "ledger.lock", "genie-root"))
        parts = await _assemble(config, stack)
        stack.push_async_callback(Learner(parts).close)
        stack.push_async_callback(Scheduler(parts).close)
        stack.enter_context(parts.evaluator.backend.serving())
        stack.callback(asyncio.create_task(parts.evaluator.keep_defaults_fresh()).cancel)
        stack.callback(Expiry(parts.ledger).close)
        stack.push_async_callback(Janitor(parts).close)
        if config.metrics:
            from genie_agent.root.metrics import Metrics  # It needs an extra.

            stack.callback(Metrics(parts.ledger, config.metrics.port).close)
        if config.matrix:
            stack.push_async_callback(Courier(parts).close)
            stack.push_async_callback(Presence(parts).close)
            is_matrix = is_account(config.account("matrix"))
            heard = RoomEvents(parts)
            stack.push_async_callback(heard.close)
            await stack.enter_async_context(listen(config.channel_socket, heard.table, is_matrix))
        stack.push_async_callback(Errands(parts).close)
        _start_oversight(parts, stack)
        for tier in parts.dispatchers:
            path, table = config.expert_socket(tier), Desk(parts, tier).table
            await stack.enter_async_context(
                listen_for(config, f"dispatcher@{tier}", tier, path, table)
            )
        terminal = Terminal(parts)
        if config.operator_group and not config.user:
            config.runtime_dir.chmod(0o711)
        admits = partial(is_operator, group=config.operator_group)
        snapshot_size = config.limits.worktree_size * 4 // 3 + config.limits.worktree_files * 256
        await stack.enter_async_context(
            listen(config.root_socket, terminal.table, admits, FRAME_SIZE + snapshot_size)
        )
        log.info("ready", model=parts.model.model.id, jailed=parts.sandbox.jailed)
        yield parts


def reload(parts: Parts, config: Config) -> None:
    """Takes all of the new settings, or raises and takes none."""
    preflight.check_people(config)
    preflight.check_admission(config, parts.sandbox)
    parts.library.read(config.notes)
    parts.config = config


def _start_oversight(parts: Parts, stack: contextlib.AsyncExitStack) -> None:
    """What is switched off is not even imported."""
    if parts.config.doubter.enabled:
        from genie_agent.root.doubter.asking import Doubter

        stack.push_async_callback(Doubter(parts).close)
    if parts.config.governor.after_incidents:
        from genie_agent.root.governor.incidents import IncidentWatch

        stack.push_async_callback(IncidentWatch(parts).close)
    if parts.config.schedules:
        from genie_agent.root.schedules.clock import Clock

        stack.push_async_callback(Clock(parts).close)


async def _assemble(config: Config, stack: contextlib.AsyncExitStack) -> Parts:
    key = read_credential(config, "model.key_file")
    read_token = read_credential(config, "github.read_token_file")
    broker_token = read_credential(config, "github.broker_token_file")
    s3_key = read_credential(config, "archive.s3.key_file")
    cluster_token = read_credential(config, "eval.kubernetes.token_file")
    redactor = build_redactor(config, key, read_token, broker_token, s3_key, cluster_token)
    configure_logs("root", redactor)
    model = open_client("root", config.model, key, config.tape, redactor)
    stack.push_async_callback(model.close)
    delegation = cgroup.claim()
    sandbox = replace(await preflight.check(config), delegation=delegation)
    if not sandbox.jailed:
        log.warning(f"bubblewrap is unusable: {sandbox.problem}")
        log.warning(BASELINE)
    ledger = stack.enter_context(contextlib.closing(Ledger(config.state_dir, redactor)))
    guard = Guard(client_for(config, "guard", config.guard_socket), config.guard_timeout_s)
    stack.push_async_callback(guard.close)
    workers = Workers(
        launcher_for(config, sandbox), config.limits.worker_idle_s, config.limits.active_threads
    )
    stack.push_async_callback(workers.close)
    rooms = RoomLink(config.matrix_socket)
    stack.push_async_callback(rooms.close)
    dispatchers = {
        tier: client_for(config, tier, config.dispatcher_socket(tier))
        for tier in config.experts.by_tier
    }
    for dispatcher in dispatchers.values():
        stack.push_async_callback(dispatcher.close)
    readers = Readers(sandbox)
    web = WebClients(config, read_token, broker_token)
    trees = TreeStore(config.state_dir / "worktrees", config.limits, redactor)
    library = Library(config.notes, config.state_dir)
    stack.push_async_callback(library.close)
    return Parts(
        config=config,
        redactor=redactor,
        ledger=ledger,
        activity=Activity(),
        guard=guard,
        model=model,
        sandbox=sandbox,
        workers=workers,
        evaluator=Evaluator(config, sandbox, redactor, commit_finder(config, web, read_token)),
        repositories=Repositories(config, sandbox),
        readers=readers,
        trees=trees,
        archivist=Archivist(ledger, store_for(config.state_dir, config.archive.s3, s3_key), trees),
        library=library,
        rooms=rooms,
        dispatchers=dispatchers,
        web=web,
        addresses=AddressFilter(config.net.allow),
        overlay=read_overlay(ledger),
    )
