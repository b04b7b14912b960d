"""Whether each tier's expert can answer. It costs the tier one short turn."""

import asyncio

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import head, one_line, printable
from genie_agent.core.trust import Tier
from genie_agent.dispatcher import preflight
from genie_agent.dispatcher.claude import Claude
from genie_agent.dispatcher.mcp import Tools
from genie_agent.dispatcher.stream import TurnFailed
from genie_agent.dispatcher.workspace import Contents
from genie_agent.wire.envelope import Refused

_PATIENCE_S = 90
_QUESTION = "This only checks the connection. Reply with the word OK, and use no tool."
_REMEDIES = {
    "quota": "Wait for the quota to reset, or add credit",
    "token": "Save a new API key, or a token from `claude setup-token`, in {key}.token_file",
    "interrupted": "Check that {key}.claude is the native Claude Code, and update it",
}


async def check_expert(config: Config, tier: Tier) -> Finding:
    key, redactor = f"experts.{tier}", Redactor()
    try:
        setup = await preflight.check(config, tier)
        async with asyncio.timeout(_PATIENCE_S):
            claude = Claude(setup, redactor)
            await claude.review(_QUESTION, Contents(), Tools((), _no_tool), lambda _line: None)
    except ConfigError as error:
        return Finding("FAIL", key, str(error))
    except TimeoutError:
        return Finding("FAIL", key, f"no answer in {_PATIENCE_S} s. Check {key}.base_url.")
    except TurnFailed as failure:
        said = head(one_line(redactor.redact(printable(str(failure)))), 300).rstrip(".")
        remedy = _REMEDIES.get(failure.cause, "Check {key}.base_url").format(key=key)
        return Finding("warn" if failure.cause == "quota" else "FAIL", key, f"{said}. {remedy}.")
    return Finding("ok", key, f"Claude Code answers from its jail; memory: {setup.memory}")


async def _no_tool(*_call: object) -> str:
    raise Refused("not_allowed", "There are no tools.")
