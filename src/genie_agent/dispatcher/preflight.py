"""What must hold before a dispatcher starts. Each refusal names the key and the remedy."""

import os
from dataclasses import dataclass
from pathlib import Path

import genie_agent
from genie_agent.config import cleartext
from genie_agent.config.experts import Expert
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.trust import PUBLIC, TRUSTED, Tier
from genie_agent.dispatcher.token import BadToken, token_pipe
from genie_agent.sandbox.host import Sandbox, probe
from genie_agent.sandbox.system import find_program

_BUNDLED_NOTES = Path(genie_agent.__file__).with_name("notes")


@dataclass(frozen=True)
class Setup:
    settings: Expert
    sandbox: Sandbox
    program: Path
    memory: Path
    # What the largest worktree takes up, counting a page for each file.
    worktree_space: int


async def check(config: Config, tier: Tier) -> Setup:
    key = f"experts.{tier}"
    if (settings := config.experts.by_tier.get(tier)) is None:
        raise ConfigError(f"{key}: it is not configured. Add an [{key}] table.")
    if (program := find_program(settings.claude)) is None:
        remedy = "Install Claude Code, or give its absolute path"
        raise ConfigError(f"{key}.claude: {settings.claude} is no program on PATH. {remedy}.")
    memory = (settings.memory_dir or _BUNDLED_NOTES).resolve()
    if not (os.path.isdir(memory) and os.access(memory, os.R_OK | os.X_OK)):
        remedy = "Create it, readable by this dispatcher's user"
        raise ConfigError(f"{key}.memory_dir: {memory} is no folder. {remedy}.")
    for name, path in (config.credential_files | _private_paths(config, tier)).items():
        if path.resolve().is_relative_to(memory):
            remedy = "Give the expert a folder of its own"
            raise ConfigError(f"{key}.memory_dir: {memory} holds {name}, {path}. {remedy}.")
    cleartext.refuse_public(config, f"{key}.token_file")
    try:
        async with token_pipe(settings.local_token_file):
            pass
    except BadToken as error:
        raise ConfigError(f"{key}.token_file: {error}") from None
    sandbox = await probe([settings.claude])
    if not sandbox.jailed:
        raise ConfigError(f"{key}: experts need a jail, and none works here: {sandbox.problem}")
    space = config.limits.worktree_size + 4096 * config.limits.worktree_files
    return Setup(settings, sandbox, program, memory, space)


def _private_paths(config: Config, tier: Tier) -> dict[str, Path]:
    paths = {"state_dir": config.state_dir, "runtime_dir": config.runtime_dir}
    if config.file:
        paths["the configuration"] = Path(config.file)
    if tier == PUBLIC:
        banks = config.notes.items()
        paths |= {f"notes.{name}.folder": b.folder for name, b in banks if b.scope == TRUSTED}
        public, trusted = config.experts.public, config.experts.trusted
        # Naming one folder for both tiers says that it holds nothing private.
        if public and trusted and trusted.memory_dir and trusted.memory_dir != public.memory_dir:
            paths["experts.trusted.memory_dir"] = trusted.memory_dir
    return paths
