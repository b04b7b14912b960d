"""The settings of the expert tier."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from genie_agent.config.values import MIB, Count, FilePath, Seconds, Section, Size, Url
from genie_agent.core.trust import PUBLIC, TRUSTED, Tier


class Expert(Section):
    token_file: FilePath | None = None
    """An API key or a subscription's token. It is read anew for each turn, or [under
    systemd](linux.md#credentials) at each start. Default: required on [the dispatcher's
    host](scaling.md#links)."""
    memory_dir: FilePath | None = None
    """A folder that the expert can read. Anything in it may end up in that tier's reviews. Default:
    the bundled [notes](notes.md)."""
    claude: Annotated[str, Field(min_length=1)] = "claude"
    """The program: a name on `PATH`, or an absolute path."""
    base_url: Url = "https://api.anthropic.com"
    """The model API. The jail reaches its host and port alone. With `http://`, the token travels in
    the clear."""
    daily_cap: Count = 50
    """Bounds escalations a day."""
    max_concurrent: Count = 4
    """Bounds turns running at once."""
    reply_timeout_s: Seconds = 900
    """Bounds the wait for a review, queueing included."""
    archive_after_s: Seconds = 96 * 3600
    """Idle time after which root archives the transcript and the conversation is removed."""

    @property
    def local_token_file(self) -> Path:
        """The configuration requires one on the dispatcher's host."""
        assert self.token_file
        return self.token_file


class Experts(Section):
    public: Expert | None = None
    """The expert for threads of that tier."""
    trusted: Expert | None = None
    """The expert for threads of that tier."""
    below_confidence: Annotated[float, Field(ge=0, le=1)] = 0.8
    """An answer with less confidence is escalated."""
    daily_cap_per_public_asker: Count = 5
    """Bounds escalations a day for each public asker."""
    package_size: Annotated[Size, Field(le=4 * MIB)] = MIB // 4
    """Bounds the text of one escalation."""

    @property
    def by_tier(self) -> dict[Tier, Expert]:
        both: dict[Tier, Expert | None] = {PUBLIC: self.public, TRUSTED: self.trusted}
        return {tier: expert for tier, expert in both.items() if expert}
