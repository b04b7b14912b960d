"""What a tool is. Each is one file here, and declares all its rights itself."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, Literal, TypeVar

from pydantic import BaseModel

from genie_agent.config.schema import Config
from genie_agent.llm.schema import compact_schema
from genie_agent.root.access.caller import Caller, Outcome

Arguments = TypeVar("Arguments", bound=BaseModel)

# Root enforces these itself. They lengthen every prompt, and llama.cpp fails on a long maxLength.
_NOT_OFFERED = ("default", "maxLength", "minLength", "maxItems", "minItems", "pattern")


class InTree(BaseModel):
    tree: str = ""


@dataclass(frozen=True)
class Tool(Generic[Arguments]):
    name: str
    description: str
    arguments: type[Arguments]
    # It also gets the services that it names as keywords, and no others.
    run: Callable[Concatenate[Caller, Arguments, ...], Awaitable[Outcome]]
    # Shown to the asker while it runs.
    progress: str
    available: Callable[[Caller, Config], bool] = lambda _caller, _config: True
    on_approval: Callable[Concatenate[Caller, dict[str, Any], ...], Awaitable[Outcome]] | None = (
        None
    )
    needs_jail: bool = False
    # Sub-agents work side by side on one worktree, so they get only such tools.
    changes_nothing: bool = False
    # The argument that reaches the network, if one does.
    sends: str = ""
    for_experts: bool = False
    # Whose words its result is: the operator's need no guard, and a model's are no source.
    result_by: Literal["others", "operator", "model"] = "others"
    # Whether an expert's package has its calls and results.
    shown_to_experts: bool = True
    # Its own effect does not make the same call a new one.
    is_idempotent: bool = False
    # Nobody can be denied it, and a call is kept back for it.
    ends_turn: bool = False

    @property
    def offer(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description}
        parameters = {"parameters": compact_schema(self.arguments, *_NOT_OFFERED)}
        return {"type": "function", "function": function | parameters}
