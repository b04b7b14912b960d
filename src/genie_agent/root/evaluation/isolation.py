"""Finds out whether evaluations can run here, and in what jail."""

from importlib.util import find_spec

from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.sandbox.host import Sandbox, probe


def _check_cluster(config: Config) -> None:
    if config.eval.backend != "kubernetes" or config.eval.kubernetes is None:
        return
    if find_spec("kubernetes_asyncio") is None:
        raise ConfigError(
            'eval.backend: install Genie with its `kubernetes` extra, or use "local".'
        )
    if not (folder := config.eval.kubernetes.folder).is_dir():
        raise ConfigError(f"eval.kubernetes.folder: {folder} is missing. Mount the claim there.")


async def isolate(config: Config) -> Sandbox:
    _check_cluster(config)
    sandbox = await probe(["nix", "git", "rg"])
    if not sandbox.jailed and config.isolation == "required":
        raise ConfigError(f'isolation is "required", but no jail works here: {sandbox.problem}')
    return sandbox
