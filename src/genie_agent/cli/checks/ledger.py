from collections.abc import AsyncIterator

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.schema import Config
from genie_agent.root.ledger.health import FILE_NAME, problem_with_ledger


async def check_ledger(config: Config) -> AsyncIterator[Finding]:
    if problem := problem_with_ledger(config.state_dir):
        yield Finding("FAIL", "ledger", problem)
    elif (config.state_dir / FILE_NAME).exists():
        yield Finding("ok", "ledger", "it passes SQLite's integrity check")
