from urllib.parse import unquote

from pydantic import BaseModel, Field

from genie_agent.readers.pages import page_text
from genie_agent.readers.runner import Bounds, Readers
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.outside import OutsideText
from genie_agent.root.policy.settings import Settings
from genie_agent.root.tools.tool import Tool
from genie_agent.root.web.http import Http, web_address


class Arguments(BaseModel):
    url: str
    page: int = Field(1, ge=1)


async def web_fetch(
    caller: Caller,
    arguments: Arguments,
    *,
    settings: Settings,
    outside: OutsideText,
    http: Http,
    readers: Readers,
) -> Outcome:
    written, _, fragment = arguments.url.strip().strip("<>").partition("#")
    outside.check_outgoing(caller.history, arguments.url, address=written)
    url = web_address(written if "://" in written else f"https://{written}")
    response = await http.get(url)
    if not 200 <= response.status < 300:
        raise ToolError(f"The server answered with status {response.status}.")
    data = await readers.run(
        page_text,
        *(response.body, response.headers.get("content-type", ""), str(response.url)),
        unquote(fragment),
        doing="Reading the page",
        sender=caller.history.sender,
        bounds=Bounds(seconds=20, output=2 * settings.config.web.download_size),
    )
    text = data.decode()
    if response.cut:  # Half of a secret would get past the redactor.
        text = "".join(text.rsplit(None, 1)[:1]) + "\n[cut at `web.download_size`]"
    return await outside.screened_page(caller, text, arguments.page)


TOOL = Tool(
    "web_fetch",
    "Read a web page.",
    Arguments,
    web_fetch,
    progress="Reading a web page",
    changes_nothing=True,
    sends="url",
    for_experts=True,
)
