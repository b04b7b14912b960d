from pydantic import BaseModel, Field

from genie_agent.core import flake_ref
from genie_agent.core.text import code_span
from genie_agent.root.ledger.events import WorktreeAdded
from genie_agent.root.toolkit import Outcome, Tool, ToolContext, ToolError
from genie_agent.root.web.given import require_given


class Arguments(BaseModel):
    url: str = Field(max_length=1000, description="Such as github:o/r/branch, or a browser URL")


async def clone(context: ToolContext, arguments: Arguments) -> Outcome:
    parts, history = context.parts, context.history
    context.check_outgoing(arguments.url)
    if arguments.url != history.arrival.body.get("repository"):
        require_given(history, arguments.url)
    try:
        repository = flake_ref.parse(arguments.url)
    except flake_ref.BadReference as error:
        raise ToolError(error) from None
    most = parts.config.limits.worktrees
    if len({*history.trees(), repository.name}) > most:
        raise ToolError(f"A thread holds {most} worktrees at most (`limits.worktrees`).")
    context.require_jail_or_trust()
    tree = await parts.repositories.clone(
        repository, parts.trees, history.thread_id, history.sender, context.tell_of_wait
    )
    history.record(WorktreeAdded(), vars(tree))
    where = f" Its flake is in {code_span(tree.subfolder)}." if tree.subfolder else ""
    return Outcome(f"Cloned {code_span(tree.name)} {tree.described_revision}.{where}")


TOOL = Tool(
    "clone",
    "Clone a public repository as a new worktree.",
    Arguments,
    clone,
    progress="Cloning the repository",
    needs_jail=True,
)
