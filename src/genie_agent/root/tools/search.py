from pydantic import BaseModel

from genie_agent.core import hits
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.knowledge.index import search as searching
from genie_agent.root.knowledge.index.layout import FILE_NAME
from genie_agent.root.knowledge.index.store import Index
from genie_agent.root.tools.tool import Tool
from genie_agent.wire.post import QuoteEvidence

_TOLD, _POSTED = 5, 2


class Arguments(BaseModel):
    query: str


async def search(caller: Caller, arguments: Arguments, *, index: Index) -> Outcome:
    found = list(map(hits.describe, searching.search(index, arguments.query, _TOLD)))
    if not found:
        return Outcome("No package or option matches.")
    best = QuoteEvidence(source=searching.SOURCE, quote="\n".join(found[:_POSTED]))
    return Outcome("\n".join(found), [best])


TOOL = Tool(
    "search",
    "Find packages and options.",
    Arguments,
    search,
    progress="Searching packages and options",
    available=lambda _caller, config: (config.state_dir / FILE_NAME).exists(),
    changes_nothing=True,
    for_experts=True,
)
