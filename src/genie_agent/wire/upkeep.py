"""What the operator asks of the daemons themselves. Root passes it on to the others."""

from typing import Literal

from pydantic import Field

from genie_agent.wire.envelope import Body, Name, Shape


class Examine(Body):
    """Runs `genie doctor`'s checks with the daemon's own user, environment and credentials."""

    kind = "examine"
    daemon: Name


class Result(Shape):
    state: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str


class Examined(Body):
    kind = "examined"
    results: list[Result]


class Reload(Body):
    """As SIGHUP, but with an answer."""

    kind = "reload"


class Reloaded(Body):
    kind = "reloaded"
    need_restart: list[str] = Field(description="The changed keys that a reload does not cover")
