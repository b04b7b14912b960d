import asyncio
import os
from argparse import Namespace

from genie_agent.cli.checks.daemons import check_daemons
from genie_agent.cli.checks.finding import Finding
from genie_agent.cli.checks.host import check_host
from genie_agent.cli.checks.index import check_index
from genie_agent.cli.checks.ledger import check_ledger
from genie_agent.cli.checks.system import check_system
from genie_agent.cli.errors import CommandFailed
from genie_agent.config.load import load
from genie_agent.config.schema import Config


def run(arguments: Namespace) -> int:
    config = load(arguments.config)
    if config.user and os.geteuid() != 0:
        raise CommandFailed("only uid 0 can read every daemon's files. Run this with sudo.")
    return asyncio.run(_report(config))


async def _report(config: Config) -> int:
    _print(Finding("ok", "configuration", config.file or "no file, so every default applies"))
    failed = False
    for check in (check_ledger, check_index, check_host, check_system, check_daemons):
        async for finding in check(config):
            _print(finding)
            failed |= finding.state == "FAIL"
    return 1 if failed else 0


def _print(finding: Finding) -> None:
    print(f"{finding.state:<5} {finding.subject:<14} {finding.detail}", flush=True)
