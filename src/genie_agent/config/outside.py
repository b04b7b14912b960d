"""The settings about what lies outside: the network, the web and GitHub."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from genie_agent.config.values import (
    KIB,
    MIB,
    Count,
    FilePath,
    HostAndPort,
    Seconds,
    Section,
    Size,
    Url,
)


def _repository(text: str) -> str:
    if not re.fullmatch(r"[\w-]+/([\w.-]+|\*)", text, re.ASCII):
        raise ValueError('write "owner/repository", or "owner/*" for all of an owner\'s')
    return text.lower()


class Net(Section):
    allow: list[HostAndPort] = Field(default_factory=list)


class Web(Section):
    search_url: Url | None = None
    download_size: Annotated[Size, Field(ge=64 * KIB)] = 4 * MIB
    timeout_s: Seconds = 30


class GitHub(Section):
    api_url: Url = "https://api.github.com"
    web_url: Url = "https://github.com"
    read_token_file: FilePath | None = None
    broker_token_file: FilePath | None = None
    repositories: list[Annotated[str, AfterValidator(_repository)]] = Field(default_factory=list)
    daily_quota: Count = 10

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        # With only `web_url` set, another forge's tokens would go to github.com.
        if len({"api_url", "web_url"} & self.model_fields_set) == 1:
            raise ValueError("set api_url and web_url together")
        if self.repositories and not self.broker_token_file:
            raise ValueError("pull requests need broker_token_file; set it, or remove repositories")
        return self

    def allows(self, repository: str) -> bool:
        name = repository.lower()
        return name in self.repositories or f"{name.partition('/')[0]}/*" in self.repositories
