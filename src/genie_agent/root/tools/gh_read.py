from pydantic import BaseModel, Field

from genie_agent.root.toolkit import Outcome, Tool, ToolContext, ToolError
from genie_agent.root.web.given import require_given
from genie_agent.root.web.paging import screened_page
from genie_agent.root.web.reading import Reader
from genie_agent.root.web.references import read_reference


class Arguments(BaseModel):
    ref: str = Field(description="Its URL, or owner/repo#12")
    page: int = Field(1, ge=1)


async def gh_read(context: ToolContext, arguments: Arguments) -> Outcome:
    parts = context.parts
    context.check_outgoing(arguments.ref)
    require_given(context.history, arguments.ref)
    reference = read_reference(arguments.ref, parts.config.github.web_url)
    if reference is None:
        raise ToolError(
            "Give owner/repo#12, owner/repo@branch for checks, or the address of an issue, pull "
            f"request, commit, run, job or gist on {parts.config.github.web_url}."
        )
    text = await Reader(parts.web.reader, parts.redactor).read(reference)
    return await screened_page(context, text, arguments.page)


TOOL = Tool(
    "gh_read",
    "Read a public GitHub issue, pull request, checks, run or gist.",
    Arguments,
    gh_read,
    progress="Reading GitHub",
)
