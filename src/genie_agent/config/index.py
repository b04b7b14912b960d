"""The settings of the package and option index."""

import re

from genie_agent.config.values import Section, Url

_CHANNELS = "https://channels.nixos.org"


class Index(Section):
    channel: Url | None = None
    """The folder with `packages.json.br`. Default: that of `eval.registry.nixpkgs`, or else the
    official channel of its branch."""
    create: bool | None = None
    """Whether root builds an index by itself when there is none. Default: only in a system
    installation."""

    def channel_for(self, nixpkgs: str) -> str:
        if self.channel:
            return self.channel.rstrip("/")
        address = nixpkgs.removeprefix("tarball+")
        if address.startswith("http") and not address.startswith("https://github.com/"):
            return address.partition("?")[0].rpartition("/")[0]
        branch = re.search(r"\bnixos-(?:unstable|\d\d\.\d\d)(?:-small)?", nixpkgs)
        return f"{_CHANNELS}/{branch[0] if branch else 'nixos-unstable'}"
