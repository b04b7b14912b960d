"""What must hold before root starts. Each refusal names the key and the remedy."""

from pathlib import Path

from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.llm.embedded import catalog
from genie_agent.root import workers
from genie_agent.root.tools import TOOLS
from genie_agent.sandbox.host import Sandbox, probe
from genie_agent.sandbox.system import refuse_exposed


async def check(config: Config) -> Sandbox:
    for name, person in config.people.items():
        if unknown := set(person.tools or ()) - TOOLS.keys():
            remedy = f"choose from {', '.join(TOOLS)}"
            raise ConfigError(f"people.{name}.tools: there is no {min(unknown)}; {remedy}.")
    sandbox = await isolate(config)
    if config.matrix and config.matrix.admits_public:
        refusal = 'matrix.admission: "public" is refused'
        if not sandbox.jailed:
            raise ConfigError(f"{refusal} without a jail: {sandbox.problem}")
        embedded = catalog.installed() if config.guard.model is None else None
        if embedded and embedded.weak:
            remedy = 'Add a [guard.model] or [model] table, or admit "trusted" senders only'
            raise ConfigError(f"{refusal} with {embedded.name} as the guard. {remedy}.")
    return sandbox


async def isolate(config: Config) -> Sandbox:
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
