from typing import Any, Literal

from pydantic import Field

from genie_agent.root import approvals, notices
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext, ToolError
from genie_agent.root.web import proposals
from genie_agent.root.web.broker import Broker
from genie_agent.root.web.proposals import Gist, PullRequest


class Arguments(InTree):
    kind: Literal["pull_request", "gist"]
    title: str
    text: str = Field("", description="Why; for a gist, its content (default: your edits)")


async def propose(context: ToolContext, arguments: Arguments) -> Outcome:
    proposal: Gist | PullRequest
    given = (context, arguments.title, arguments.text, arguments.tree)
    if arguments.kind == "gist":
        proposal, shown = await proposals.gist(*given)
    else:
        proposal, shown = await proposals.pull_request(*given)
    if len(shown.encode()) > (size := context.parts.config.limits.answer_size):
        raise ToolError(f"That is over {size:,} bytes (`limits.answer_size`), too much to approve.")
    Broker(context, proposal).check_quota()
    action = proposal.model_dump()
    return await approvals.request(context, "propose", action, shown, asker_agrees=True)


async def publish(context: ToolContext, action: dict[str, Any]) -> Outcome:
    proposal = Gist(**action) if action["kind"] == "gist" else PullRequest(**action)
    notice = notices.published(proposal.kind, await Broker(context, proposal).publish())
    return Outcome(notice.body, notice=notice)


TOOL = Tool(
    "propose",
    "Offer your edits as a pull request, or a gist. People must approve it.",
    Arguments,
    propose,
    progress="Preparing it for GitHub",
    available=lambda context: context.parts.config.github.broker_token_file is not None,
    on_approval=publish,
)
