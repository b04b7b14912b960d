"""What `genie doctor` tries. Each check does the real thing."""

from collections.abc import AsyncIterator

from genie_agent.cli.checks.experts import check_experts
from genie_agent.cli.checks.finding import Finding
from genie_agent.cli.checks.host import check_host
from genie_agent.cli.checks.index import check_index
from genie_agent.cli.checks.ledger import check_ledger
from genie_agent.cli.checks.matrix import check_matrix
from genie_agent.cli.checks.models import check_models
from genie_agent.cli.checks.system import check_system
from genie_agent.config.schema import Config


async def all_checks(config: Config) -> AsyncIterator[Finding]:
    yield Finding("ok", "configuration", config.file or "no file, so every default applies")
    for check in (
        check_ledger,
        check_index,
        check_host,
        check_system,
        check_models,
        check_matrix,
        check_experts,
    ):
        async for finding in check(config):
            yield finding
