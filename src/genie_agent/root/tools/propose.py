from typing import Any, Literal

from pydantic import Field

from genie_agent.core.redactor import Redactor
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.files import Files
from genie_agent.root.access.patch_check import PatchCheck
from genie_agent.root.policy.approvals import Approvals
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import fixes, notices
from genie_agent.root.tools.tool import InTree, Tool
from genie_agent.root.web.broker import Broker
from genie_agent.root.web.github import GitHubClient
from genie_agent.root.web.proposals import Gist, Proposals, PullRequest
from genie_agent.wire.post import FixEvidence


class Arguments(InTree):
    kind: Literal["pull_request", "gist"]
    title: str
    text: str = Field("", description="Why; or a gist's content (default: your edits)")


async def propose(
    caller: Caller,
    arguments: Arguments,
    *,
    settings: Settings,
    github_writer: GitHubClient,
    files: Files,
    approvals: Approvals,
    redactor: Redactor,
    patch_check: PatchCheck,
) -> Outcome:
    proposal: Gist | PullRequest
    proposals = Proposals(settings, github_writer, files, redactor)
    given = (caller, arguments.title, arguments.text, arguments.tree)
    if arguments.kind == "gist":
        proposal, shown = await proposals.gist(*given)
    else:
        proposal, shown = await proposals.pull_request(*given)
    if arguments.kind == "pull_request" or not arguments.text.strip():
        found = await patch_check.verify(caller, files.tree(caller, arguments.tree))
        labels = [fixes.for_the_whole(item) for item in found if isinstance(item, FixEvidence)]
        shown = "\n\n".join([*labels, shown])
    if len(shown.encode()) > (size := settings.config.limits.answer_size):
        raise ToolError(f"That is over {size:,} bytes (`limits.answer_size`), too much to approve.")
    Broker(settings.config, github_writer, caller.history, proposal).check_quota()
    action = proposal.model_dump()
    return Outcome(
        await approvals.request(caller.history, "propose", action, shown, asker_agrees=True)
    )


async def publish(
    caller: Caller, action: dict[str, Any], *, settings: Settings, github_writer: GitHubClient
) -> Outcome:
    proposal = Gist(**action) if action["kind"] == "gist" else PullRequest(**action)
    notice = notices.published(
        proposal.kind,
        await Broker(settings.config, github_writer, caller.history, proposal).publish(),
    )
    return Outcome(notice.body, notice=notice)


TOOL = Tool(
    "propose",
    "Offer your edits, subject to approval.",
    Arguments,
    propose,
    progress="Preparing it for GitHub",
    available=lambda _, config: config.github.broker_token_file is not None,
    on_approval=publish,
    shown_to_experts=False,
)
