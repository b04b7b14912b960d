import contextlib
import time
from collections.abc import AsyncIterator

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.schema import Config
from genie_agent.root.knowledge.index.layout import SYSTEM_NAMES
from genie_agent.root.knowledge.index.store import Index

_STALE_DAYS = 7
_REMEDY = "Run `genie index update`."


async def check_index(config: Config) -> AsyncIterator[Finding]:
    with contextlib.closing(Index(config.state_dir)) as index:
        about = index.about()
    if about is None:
        yield Finding("warn", "index", f"there is none, so Genie cannot search names. {_REMEDY}")
        return
    days = int((time.time() - about.built_at) // (24 * 3600))
    systems = ", ".join(name for system, name in SYSTEM_NAMES.items() if system in about.sizes)
    held = f"{about.sizes['nixpkgs']:,} packages of {about.origin}; options of {systems or 'none'}"
    if days > _STALE_DAYS:
        yield Finding("warn", "index", f"{held}. It is {days} days old. {_REMEDY}")
    else:
        yield Finding("ok", "index", held)
