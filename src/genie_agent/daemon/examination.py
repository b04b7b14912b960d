"""A daemon runs `genie doctor`'s checks in a child, which can do just what the daemon can."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable

from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.daemon.reload import need_restart, read_as_daemon
from genie_agent.wire.upkeep import Examine, Examined, Result

PATIENCE_S = 240


def examiner(config: Config, daemon: str) -> Callable[[Examine], Awaitable[Examined]]:
    """The handler for that daemon's table. The request has no say in what is checked."""
    one_at_a_time = asyncio.Lock()

    async def examine(_request: Examine) -> Examined:
        try:
            outdated = need_restart(config, read_as_daemon(config.file))
        except ConfigError as error:
            raise Refused("invalid", str(error)) from None
        async with one_at_a_time:
            results = await _run_checks(config, daemon)
        if outdated:
            remedy = "Run `genie install`" if config.user else "Restart `genie up`"
            detail = f"it still runs with the earlier {', '.join(outdated)}. {remedy}."
            results.append(Result(state="FAIL", subject=daemon, detail=detail))
        return Examined(results=results)

    return examine


async def _run_checks(config: Config, daemon: str) -> list[Result]:
    command = [sys.executable, "-Pm", "genie_agent.cli.checks", daemon, config.file or ""]
    child = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    try:
        output, _ = await asyncio.wait_for(child.communicate(), PATIENCE_S)
    except TimeoutError:
        raise Refused("timeout", f"its checks took over {PATIENCE_S} s. See its log.") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
    if child.returncode:
        raise Refused("internal", f"its checks ended with status {child.returncode}. See its log.")
    return [Result.model_validate_json(line) for line in output.splitlines()]
