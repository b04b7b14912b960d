"""Whether the owner's id names an account. With a misspelt one, nobody is the owner."""

from collections.abc import AsyncIterator

from nio.api import Api

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.matrix.api import MatrixError
from genie_agent.matrix.login import logged_in


async def check_owner(config: Config) -> AsyncIterator[Finding]:
    if config.matrix is None:
        return
    owner = config.owner_mxid
    if "owner_mxid" not in config.model_fields_set:
        yield Finding("warn", "owner", "none is set. Set owner_mxid to your Matrix id.")
        return
    try:
        async with logged_in(config) as server:
            await server.call(Api.profile_get(owner))
    except ConfigError:
        return  # The check of the token reports it.
    except MatrixError as error:
        if error.status == 404 and error.code.startswith("M_"):
            remedy = "Correct owner_mxid; letter case counts"
            yield Finding("FAIL", "owner", f"there is no account {owner}. {remedy}.")
        elif error.status not in (0, 401):
            problem = f"the homeserver does not say whether {owner} exists: {error}"
            yield Finding("warn", "owner", f"{problem}. Check its spelling.")
    else:
        yield Finding("ok", "owner", f"{owner} exists")
