"""Between root and the guard."""

from typing import Literal

from genie_agent.wire.envelope import Body, Name
from genie_agent.wire.results import Allow, Block, Pass, Reject, Rewrite


class ScreenIn(Body):
    kind = "screen_in"
    text: str
    source: Literal["message", "web"]
    # Requests of one lane queue behind each other, and lanes take turns.
    lane: Name


class ScreenedIn(Body):
    kind = "screened_in"
    result: Allow | Rewrite | Reject


class ScreenOut(Body):
    kind = "screen_out"
    text: str
    lane: Name


class ScreenedOut(Body):
    kind = "screened_out"
    result: Pass | Block


class Ping(Body):
    kind = "ping"
