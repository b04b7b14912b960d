"""Asks GitHub where a branch points. Nix would ask without a token, 60 times an hour at most."""

from urllib.parse import quote, urlsplit

from genie_agent.config.schema import Config
from genie_agent.root.evaluation.pins import FindCommit
from genie_agent.root.web.clients import WebClients
from genie_agent.root.web.errors import WebError


def commit_finder(config: Config, web: WebClients, token: str | None) -> FindCommit | None:
    async def find_commit(host: str, repository: str, ref: str) -> str | None:
        """After a failure Nix asks for itself, and gives the error that the asker would get."""
        if host.lower() != urlsplit(config.github.web_url).netloc or ".." in f"{repository} {ref}":
            return None
        try:
            name = (await web.reader.public_repository(quote(repository)))["full_name"]
            (latest,) = await web.reader.get(f"/repos/{name}/commits", sha=ref, per_page=1)
            return str(latest["sha"])
        except (WebError, LookupError, TypeError, ValueError):
            return None

    return find_commit if token else None
