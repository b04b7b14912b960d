from pydantic import BaseModel

from genie_agent.core import rules
from genie_agent.llm.client import ModelClient
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.knowledge.library import Library
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.evidence import describe_note
from genie_agent.root.tools.tool import Tool


class Arguments(BaseModel):
    query: str


async def recall(
    caller: Caller,
    arguments: Arguments,
    *,
    settings: Settings,
    library: Library,
    model: ModelClient,
) -> Outcome:
    history = caller.history
    await library.started()
    tier, chosen = caller.tier, settings.config.room(history.thread.room_entry).banks
    banks = [
        bank
        for bank, scope in library.scopes.items()
        if chosen is None or bank in chosen
        if history.decide(rules.RECALL, rules.Recall(bank, scope, tier)).allowed
    ]
    # The fallback model mixes notes up, and reads them slowly.
    notes = library.search(arguments.query, banks)[: 1 if model.weak else None]
    return Outcome("\n\n".join(map(describe_note, notes)) or "No note matches.", [*notes])


TOOL = Tool(
    "recall",
    "Search notes by error or symptom.",
    Arguments,
    recall,
    progress="Searching the notes",
    changes_nothing=True,
    for_experts=True,
    result_by="operator",
    shown_to_experts=False,
)
