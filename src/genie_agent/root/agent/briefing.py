"""What tier 1 is told and offered. Threads share it, so that servers can cache it."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic_core import to_json

from genie_agent.config.schema import Config
from genie_agent.core import lessons
from genie_agent.llm.schema import response_format
from genie_agent.root.access import staffing
from genie_agent.root.access.caller import Caller
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.wire.results import Draft


@dataclass(frozen=True)
class Briefing:
    instructions: str
    # With none, the model is asked for its draft at once.
    tools: tuple[str, ...]
    draft_format: dict[str, Any]

    @property
    def offers(self) -> list[dict[str, Any]]:
        return [TOOLS[name].offer for name in self.tools]

    @property
    def offer_tokens(self) -> int:
        return sum(map(_offer_tokens, self.tools))


@cache
def _offer_tokens(tool: str) -> int:
    """Schemas are such common text that they take fewer tokens than their punctuation suggests."""
    return len(to_json(TOOLS[tool].offer)) // 3


def prompt(name: str) -> str:
    return files("genie_agent.root").joinpath(f"prompts/{name}.md").read_text(encoding="utf-8")


_FULL = Briefing(prompt("tier1"), (), response_format("draft", Draft))
_PART = replace(_FULL, instructions=prompt("part"))


def briefing_for(caller: Caller, config: Config, tools: tuple[str, ...]) -> Briefing:
    """What varies comes last, after the prefix that all threads share."""
    budget, voice = config.budget, config.room(caller.history.thread.room_entry).voice
    if caller.sub_agent:
        briefing, more = replace(_PART, tools=tools), [caller.sub_agent.skill.brief]
    else:
        briefing, more = replace(_FULL, tools=tools), []
    if budget.lessons and briefing.tools:
        more += lessons.carried(caller.history.ledger.views.tallies.of("lessons"))
    if "split" in briefing.tools:
        described = (
            f"{name} ({', '.join(s.tools)})" for name, s in staffing.skills(config).items()
        )
        more.append(f"Skills for `split`: {'; '.join(described)}.")
        more += ["Always begin with `split`."] if budget.staffing == "always" else []
    if voice and not caller.sub_agent:
        more.append(f"Tone and length: {voice}")
    return replace(briefing, instructions="\n".join([briefing.instructions, *more]))
