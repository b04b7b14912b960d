"""What a running root does for the index: it refreshes it, and searches it for the operator."""

import asyncio
import time

import structlog

from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.root.knowledge.index.search import NO_INDEX, search
from genie_agent.root.knowledge.index.store import Index
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.operator import Search, Searched

log = structlog.get_logger()

_LIFE_S = 24 * 3600
_RETRY_S = 3600


async def keep_fresh(config: Config, sandbox: Sandbox, index: Index) -> None:
    """Each day, once there is an index."""
    creates = config.user is not None if config.index.create is None else config.index.create
    while True:
        about = index.about()
        is_due = abs(time.time() - about.built_at) > _LIFE_S if about else index.file.exists()
        if is_due or (creates and not about):
            # Most starts need none of this.
            from genie_agent.root.knowledge.index.update import Update

            try:
                await Update(config, sandbox, lambda _: None, log.info).run()
            except (Refused, OSError) as error:
                log.warning("the index cannot be updated", cause=str(error))
        await asyncio.sleep(_RETRY_S)


async def answer_search(index: Index, request: Search) -> Searched:
    if not index.about():
        raise Refused("no_index", NO_INDEX)
    return Searched(hits=search(index, request.text))
