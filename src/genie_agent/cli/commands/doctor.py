import asyncio
from argparse import Namespace

from genie_agent.cli.checks import all_checks
from genie_agent.config.load import load
from genie_agent.config.schema import Config


def run(arguments: Namespace) -> int:
    return asyncio.run(_report(load(arguments.config)))


async def _report(config: Config) -> int:
    failed = False
    async for finding in all_checks(config):
        print(f"{finding.state:<5} {finding.subject:<14} {finding.detail}", flush=True)
        failed |= finding.state == "FAIL"
    return 1 if failed else 0
