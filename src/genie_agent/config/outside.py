"""The settings about what lies outside: the network, the web and GitHub."""

from pydantic import Field

from genie_agent.config.values import HostAndPort, Section


class Net(Section):
    allow: list[HostAndPort] = Field(default_factory=list)
