"""Between the `genie` command and root: the governor's changes, and what the owner was told."""

from typing import Literal

from pydantic import Field

from genie_agent.wire.envelope import Body, Shape

State = Literal["waiting", "in_force", "expired", "reverted", "unapproved"]


class ListChanges(Body):
    kind = "list_changes"


class DecideChange(Body):
    """Replies with that one change. A repeat changes nothing."""

    kind = "decide_change"
    change: int
    decision: Literal["approve", "revert"]


class PolicyChange(Shape):
    id: int
    state: State
    direction: Literal["tightening", "loosening"]
    diff: str
    grounds: str
    effect: str = Field(description="What it would have done to past threads")
    until: str | None = Field(description="When it, or its wait, ends by itself")


class PolicyChanges(Body):
    kind = "policy_changes"
    changes: list[PolicyChange]


class ReadInbox(Body):
    kind = "read_inbox"


class InboxMessage(Shape):
    at: str
    thread: str
    text: str


class Inbox(Body):
    kind = "inbox"
    messages: list[InboxMessage]
