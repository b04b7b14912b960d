from pydantic import BaseModel, Field

from genie_agent.core.redactor import Redactor
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.outside import OutsideText
from genie_agent.root.policy.settings import Settings
from genie_agent.root.tools.tool import Tool
from genie_agent.root.web.github import GitHubClient
from genie_agent.root.web.reading import Reader
from genie_agent.root.web.references import read_reference


class Arguments(BaseModel):
    ref: str = Field(description="Its URL, or owner/repo#12")
    page: int = Field(1, ge=1)


async def gh_read(
    caller: Caller,
    arguments: Arguments,
    *,
    settings: Settings,
    outside: OutsideText,
    github_reader: GitHubClient,
    redactor: Redactor,
) -> Outcome:
    outside.check_outgoing(caller.history, arguments.ref)
    reference = read_reference(arguments.ref, settings.config.github.web_url)
    if reference is None:
        raise ToolError(
            "Give owner/repo#12, owner/repo@branch for checks, or the address of an issue, pull "
            f"request, commit, run, job or gist on {settings.config.github.web_url}."
        )
    text = await Reader(github_reader, redactor).read(reference)
    return await outside.screened_page(caller, text, arguments.page)


TOOL = Tool(
    "gh_read",
    "Read a GitHub issue, PR, checks, run or gist.",
    Arguments,
    gh_read,
    progress="Reading GitHub",
    changes_nothing=True,
    sends="ref",
    for_experts=True,
)
