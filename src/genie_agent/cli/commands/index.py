import asyncio
import os
import sys
from argparse import Namespace
from pathlib import Path

from genie_agent.cli.display import spinner
from genie_agent.cli.errors import CommandFailed, UsageError
from genie_agent.config.load import load
from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.root.evaluation.isolation import isolate
from genie_agent.root.knowledge.index.update import Update


def run(arguments: Namespace) -> int:
    config = load(arguments.config)
    folder = Path(arguments.folder).expanduser().absolute() if arguments.folder else None
    if folder and not folder.is_dir():
        raise UsageError(f"--from: {folder} is not a folder.")
    if config.user and not os.access(config.state_dir, os.W_OK):
        raise CommandFailed(f"this user cannot write in {config.state_dir}. Run this with sudo.")
    os.umask(0o077)
    try:
        asyncio.run(_update(config, folder))
    except (Refused, OSError) as error:
        raise CommandFailed(f"{error} The index is unchanged.") from None
    return 0


async def _update(config: Config, folder: Path | None) -> None:
    stages: set[str] = set()

    def log_once(doing: str) -> None:
        if (stage := doing.partition(":")[0]) not in stages:
            stages.add(stage)
            print(stage, file=sys.stderr, flush=True)

    sandbox = await isolate(config)
    with spinner() as show:
        await Update(config, sandbox, show or log_once, print).run(folder)
