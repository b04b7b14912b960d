"""The settings of the expert tier."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from genie_agent.config.values import MIB, Count, FilePath, Seconds, Section, Size, Url
from genie_agent.core.trust import PUBLIC, TRUSTED, Tier


class Expert(Section):
    token_file: FilePath | None = None
    memory_dir: FilePath | None = None
    claude: Annotated[str, Field(min_length=1)] = "claude"
    base_url: Url = "https://api.anthropic.com"
    daily_cap: Count = 50
    max_concurrent: Count = 4
    reply_timeout_s: Seconds = 900
    archive_after_s: Seconds = 96 * 3600

    @property
    def local_token_file(self) -> Path:
        """The configuration requires one on the dispatcher's host."""
        assert self.token_file
        return self.token_file


class Experts(Section):
    public: Expert | None = None
    trusted: Expert | None = None
    below_confidence: Annotated[float, Field(ge=0, le=1)] = 0.8
    daily_cap_per_public_asker: Count = 5
    package_size: Annotated[Size, Field(le=4 * MIB)] = MIB // 4

    @property
    def by_tier(self) -> dict[Tier, Expert]:
        both: dict[Tier, Expert | None] = {PUBLIC: self.public, TRUSTED: self.trusted}
        return {tier: expert for tier, expert in both.items() if expert}
