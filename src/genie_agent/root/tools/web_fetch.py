from urllib.parse import unquote

from pydantic import BaseModel, Field

from genie_agent.readers.pages import page_text
from genie_agent.readers.runner import Bounds
from genie_agent.root.toolkit import Outcome, Tool, ToolContext, ToolError
from genie_agent.root.web.given import require_given
from genie_agent.root.web.http import web_address
from genie_agent.root.web.paging import screened_page


class Arguments(BaseModel):
    url: str
    page: int = Field(1, ge=1)


async def web_fetch(context: ToolContext, arguments: Arguments) -> Outcome:
    context.check_outgoing(arguments.url)
    written, _, fragment = arguments.url.strip().strip("<>").partition("#")
    require_given(context.history, written)
    url = web_address(written if "://" in written else f"https://{written}")
    response = await context.parts.web.http.get(url)
    if not 200 <= response.status < 300:
        raise ToolError(f"The server answered with status {response.status}.")
    data = await context.parts.readers.run(
        page_text,
        *(response.body, response.headers.get("content-type", ""), str(response.url)),
        unquote(fragment),
        doing="Reading the page",
        sender=context.history.sender,
        bounds=Bounds(seconds=20, output=2 * context.parts.config.web.download_size),
    )
    text = data.decode()
    if response.cut:  # Half of a secret would get past the redactor.
        text = "".join(text.rsplit(None, 1)[:1]) + "\n[cut at `web.download_size`]"
    return await screened_page(context, text, arguments.page)


TOOL = Tool("web_fetch", "Read a web page.", Arguments, web_fetch, progress="Reading a web page")
