"""Puts one tier's dispatcher together. Its socket serves root alone."""

import contextlib
from collections.abc import AsyncIterator

import structlog

from genie_agent.config.credentials import build_redactor
from genie_agent.config.schema import Config
from genie_agent.core.trust import Tier
from genie_agent.daemon.examination import examiner
from genie_agent.daemon.lock import hold_lock
from genie_agent.daemon.logs import configure_logs
from genie_agent.dispatcher import preflight
from genie_agent.dispatcher.claude import Claude
from genie_agent.dispatcher.conversations import Conversations
from genie_agent.dispatcher.journal import Journal
from genie_agent.dispatcher.reviewer import Reviewer
from genie_agent.wire.envelope import FRAME_SIZE
from genie_agent.wire.routes import client_for, listen_for
from genie_agent.wire.server import Table
from genie_agent.wire.upkeep import Examine

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def service(config: Config, tier: Tier) -> AsyncIterator[None]:
    redactor = build_redactor(config)
    configure_logs(f"dispatcher@{tier}", redactor)
    folder, limits = config.state_of(f"dispatcher@{tier}"), config.limits
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(hold_lock(folder / "journal.lock", f"genie-dispatcher@{tier}"))
        setup = await preflight.check(config, tier)
        journal = stack.enter_context(contextlib.closing(Journal(folder)))
        root = client_for(config, tier, config.expert_socket(tier))
        stack.push_async_callback(root.close)
        reviewer = Reviewer(setup.settings, journal, Claude(setup, redactor), root, redactor)
        conversations = Conversations(
            journal, reviewer, root, redactor, limits, setup.settings.archive_after_s
        )
        stack.push_async_callback(conversations.close)
        frame_size = FRAME_SIZE + limits.worktree_size * 4 // 3 + limits.worktree_files * 256
        path = config.dispatcher_socket(tier)
        table: Table = {**conversations.table, Examine: examiner(config, f"dispatcher@{tier}")}
        await stack.enter_async_context(listen_for(config, "root", tier, path, table, frame_size))
        log.info("ready", conversations=len(journal.threads()))
        yield
