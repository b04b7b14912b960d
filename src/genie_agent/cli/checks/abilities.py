"""The checks whose result depends on who runs them, by the daemon that they concern."""

from collections.abc import AsyncIterator

from genie_agent.cli.checks.experts import check_expert
from genie_agent.cli.checks.finding import Finding
from genie_agent.cli.checks.github import check_github
from genie_agent.cli.checks.host import check_evaluation
from genie_agent.cli.checks.matrix import check_matrix
from genie_agent.cli.checks.models import check_guard_model, check_model
from genie_agent.cli.checks.owner import check_owner
from genie_agent.config.schema import Config


async def check_abilities(config: Config, daemon: str) -> AsyncIterator[Finding]:
    checks = {
        "root": [check_evaluation, check_model, check_github],
        "guard": [check_guard_model],
        "matrix": [check_matrix, check_owner],
    }
    for check in checks.get(daemon, []):
        async for finding in check(config):
            yield finding
    for tier in config.experts.by_tier:
        if daemon == f"dispatcher@{tier}":
            yield await check_expert(config, tier)
