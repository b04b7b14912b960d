"""Whether GitHub accepts each token, and lets the one for `propose` do its work."""

from collections.abc import AsyncIterator

from httpx import URL

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.credentials import read_credential
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.root.web.errors import WebError
from genie_agent.root.web.http import Http
from genie_agent.sandbox.addresses import AddressFilter

_SCOPES = ("public_repo", "workflow", "gist")


async def check_github(config: Config) -> AsyncIterator[Finding]:
    if config.github.read_token_file:
        yield await _try(config, "github.read_token_file", "/rate_limit", ())
    if config.github.broker_token_file:
        yield await _try(config, "github.broker_token_file", "/user", _SCOPES)


async def _try(config: Config, key: str, path: str, scopes: tuple[str, ...]) -> Finding:
    http = Http(AddressFilter(config.net.allow), config.web)
    try:
        login = {"Authorization": f"Bearer {read_credential(config, key)}"}
        response = await http.call_configured("GET", URL(config.github.api_url + path), login)
    except ConfigError as error:
        return Finding("FAIL", "github", str(error))
    except WebError as error:
        return Finding("FAIL", "github", f"{key}: {error} Check github.api_url.")
    if response.status == 401:
        return Finding("FAIL", "github", f"{key}: it is wrong or has expired. Make a new token.")
    if response.status != 200:
        problem = f"{path} gave status {response.status}, so the token is unchecked"
        return Finding("warn", "github", f"{key}: {problem}. Check github.api_url.")
    granted = response.headers.get("x-oauth-scopes", "").replace(",", " ").split()
    granted += ["public_repo"] if "repo" in granted else []
    if missing := [scope for scope in scopes if scope not in granted]:
        remedy = f"Make a classic token with {', '.join(scopes)}"
        return Finding("FAIL", "github", f"{key}: it lacks {', '.join(missing)}. {remedy}.")
    return Finding("ok", "github", f"{key}: GitHub accepts it")
