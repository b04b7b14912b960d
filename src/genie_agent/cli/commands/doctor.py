import asyncio
import os
from argparse import Namespace

from genie_agent.cli.checks import all_checks
from genie_agent.cli.errors import CommandFailed
from genie_agent.config.load import load
from genie_agent.config.schema import Config


def run(arguments: Namespace) -> int:
    config = load(arguments.config)
    if config.user and os.geteuid() != 0:
        raise CommandFailed("only uid 0 can read every daemon's files. Run this with sudo.")
    return asyncio.run(_report(config))


async def _report(config: Config) -> int:
    failed = False
    async for finding in all_checks(config):
        print(f"{finding.state:<5} {finding.subject:<14} {finding.detail}", flush=True)
        failed |= finding.state == "FAIL"
    return 1 if failed else 0
