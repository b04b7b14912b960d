"""Root's clients. They hold no connection and no certificates until they are used."""

from genie_agent.config.schema import Config
from genie_agent.root.web.github import GitHubClient
from genie_agent.root.web.http import Http
from genie_agent.sandbox.addresses import AddressFilter


class WebClients:
    def __init__(self, config: Config, read_token: str | None, broker_token: str | None) -> None:
        self.http = Http(AddressFilter(config.net.allow), config.web)
        self.reader = GitHubClient(self.http, config.github.api_url, read_token)
        self.writer = GitHubClient(self.http, config.github.api_url, broker_token)
