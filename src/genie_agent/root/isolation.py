"""Decides at start-up whether root may run with the isolation that this host offers."""

from pathlib import Path

from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.root import workers
from genie_agent.sandbox.host import Sandbox, probe
from genie_agent.sandbox.system import refuse_exposed


async def establish(config: Config) -> Sandbox:
    refuse_exposed(config.credential_files, also_bound=[workers.PROGRAM])
    own_files = [
        config.state_dir,
        config.runtime_dir,
        *([Path(config.file)] if config.file else []),
    ]
    sandbox = await probe(hidden=own_files)
    if not sandbox.jailed and config.isolation == "required":
        raise ConfigError(f'isolation is "required", but no jail works here: {sandbox.problem}')
    return sandbox
