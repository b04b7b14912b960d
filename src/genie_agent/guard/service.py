"""The guard's socket, which serves root alone."""

import contextlib
from collections.abc import AsyncIterator

import structlog

from genie_agent.config.credentials import build_redactor, read_credential
from genie_agent.config.schema import Config
from genie_agent.daemon.examination import examiner
from genie_agent.daemon.logs import configure_logs
from genie_agent.guard.judge import Judge
from genie_agent.llm.tape import open_client
from genie_agent.wire.envelope import Done
from genie_agent.wire.guard import Ping, ScreenIn, ScreenOut
from genie_agent.wire.routes import listen_for
from genie_agent.wire.server import Table
from genie_agent.wire.upkeep import Examine

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def service(config: Config) -> AsyncIterator[None]:
    key = read_credential(config, "guard.model.key_file")
    standby_key = read_credential(config, "guard.model.standby.key_file")
    redactor = build_redactor(config, key, standby_key)
    configure_logs("guard", redactor)
    if (model := config.guard.model) and model.standby:
        # A server that hangs must leave the standby time for the verdict.
        timeout_s = min(model.timeout_s, config.guard_timeout_s / 2)
        model = model.model_copy(update={"timeout_s": timeout_s})
    client = open_client("guard", model, key, config.tape, redactor, standby_key)
    judge = Judge(client, redactor, config.guard_timeout_s)
    table: Table = {
        ScreenIn: judge.screen_in,
        ScreenOut: judge.screen_out,
        Ping: _ping,
        Examine: examiner(config, "guard"),
    }
    async with listen_for(config, "root", "guard", config.guard_socket, table):
        log.info("ready", model=client.model.id)
        yield
    await client.close()


async def _ping(_request: Ping) -> Done:
    return Done()
