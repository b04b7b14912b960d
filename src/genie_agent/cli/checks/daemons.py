"""Has each daemon check itself: the operator's shell has other rights, variables and files."""

import asyncio
from collections.abc import AsyncIterator

from genie_agent.cli.checks.abilities import check_abilities
from genie_agent.cli.checks.finding import Finding, State
from genie_agent.cli.checks.system import problem_with_unit
from genie_agent.cli.link import call_if_running
from genie_agent.config.links import REMOTE_DAEMONS
from genie_agent.config.schema import Config
from genie_agent.core.text import one_line, printable
from genie_agent.wire.blocking import Failed


async def check_daemons(config: Config) -> AsyncIterator[Finding]:
    is_roots_host = config.links.here == "root"
    linked = [REMOTE_DAEMONS[name] for name in config.links.by_name if is_roots_host]
    through_root = is_roots_host and not (config.user and problem_with_unit("root"))
    names = [*config.daemons, *linked]
    for checking in [asyncio.create_task(_check(config, each, through_root)) for each in names]:
        for finding in await checking:
            yield finding


async def _check(config: Config, daemon: str, through_root: bool) -> list[Finding]:
    is_here = daemon in config.daemons
    problem = problem_with_unit(daemon) if config.user and is_here else None
    if through_root and not problem:
        try:
            request = config.file, "examine", {"daemon": daemon}
            if reply := await asyncio.to_thread(call_if_running, *request):
                return [_received(**result) for result in reply["results"]]
        except Failed as failure:
            remedy = " See its log, and restart Genie." if failure.code == "down" else ""
            problem = one_line(printable(f"{failure}{remedy}"))
    findings = [Finding("FAIL", daemon, problem)] if problem else []
    if not is_here:
        return findings or [Finding("warn", daemon, "it is checked once genie-root runs.")]
    own = [finding async for finding in check_abilities(config, daemon)]
    if not config.user:  # `genie up` passes on this user and this environment.
        return findings + own
    # What works for uid 0 may not work for the daemon, but what fails names a cause.
    findings += [finding for finding in own if finding.state != "ok"]
    remedy = "Run this beside genie-root, once that is running"
    return findings or [Finding("warn", daemon, f"it could not check itself. {remedy}.")]


def _received(state: State, subject: str, detail: str) -> Finding:
    return Finding(state, one_line(printable(subject)), one_line(printable(detail)))
