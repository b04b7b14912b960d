import json

from pydantic import BaseModel

from genie_agent.core.text import one_line
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.outside import OutsideText
from genie_agent.root.policy.settings import Settings
from genie_agent.root.tools.tool import Tool
from genie_agent.root.web.http import Http, web_address

_RESULTS = 8
_QUERY_LENGTH = 400


class Arguments(BaseModel):
    query: str


async def web_search(
    caller: Caller, arguments: Arguments, *, settings: Settings, outside: OutsideText, http: Http
) -> Outcome:
    outside.check_outgoing(caller.history, arguments.query)
    # To SearXNG, a word that starts with `!!` asks for a redirect to another site.
    query = " ".join(filter(None, (word.lstrip("!") for word in arguments.query.split())))
    if not 0 < len(query) <= _QUERY_LENGTH:
        raise ToolError(f"Give a query of at most {_QUERY_LENGTH} characters.")
    server = (settings.config.web.search_url or "").removesuffix("/search")
    url = web_address(f"{server}/search").copy_merge_params({"q": query, "format": "json"})
    response = await http.call_configured("GET", url, {})
    if response.status == 403:
        raise ToolError("SearXNG refused. Its `search.formats` setting must include `json`.")
    if response.status != 200:
        raise ToolError(f"SearXNG answered with status {response.status}.")
    try:
        found = [
            "\n".join(one_line(result.get(key) or "") for key in ("title", "url", "content"))
            for result in json.loads(response.body)["results"][:_RESULTS]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ToolError("The reply is not SearXNG's, so `web.search_url` may be wrong.") from None
    if not found:
        return Outcome("Nothing was found.")
    return await outside.screened_page(caller, "\n\n".join(found), 1)


TOOL = Tool(
    "web_search",
    "Search the web.",
    Arguments,
    web_search,
    progress="Searching the web",
    available=lambda _, config: config.web.search_url is not None,
    changes_nothing=True,
    sends="query",
)
