import re2
from pydantic import BaseModel

from genie_agent.core import rules
from genie_agent.llm.client import ModelClient
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.knowledge.library import Library
from genie_agent.root.knowledge.note_words import OUT_OF_STEP
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.evidence import describe_note
from genie_agent.root.tools.tool import Tool
from genie_agent.wire.post import EvalEvidence

_PLACE_OF_ERROR = re2.compile(
    r"error: (?:attribute \S+ missing|undefined variable|function .* argument).*\n +at ([\w.-]+)/"
)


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
    notes = library.search(_with_cause(arguments.query, history), banks)[
        : 1 if model.weak else None
    ]
    return Outcome("\n\n".join(map(describe_note, notes)) or "No note matches.", [*notes])


def _with_cause(query: str, history: History) -> str:
    """Only an evaluation shows that an error lies in an input, and not in the asker's files."""
    for each in history.evidence(this_turn=True):
        if isinstance(each, EvalEvidence) and (error := each.result.stderr_tail) in query:
            place = _PLACE_OF_ERROR.search(error)
            if place and place[1] in each.inputs:
                return f"{query}\n{OUT_OF_STEP}"
    return query


TOOL = Tool(
    "recall",
    "Search notes by symptom.",
    Arguments,
    recall,
    progress="Searching the notes",
    changes_nothing=True,
    for_experts=True,
    result_by="operator",
    shown_to_experts=False,
)
