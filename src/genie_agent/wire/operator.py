"""Between the `genie` command and root."""

from typing import Annotated, Any, Literal

from pydantic import Field

from genie_agent.wire.envelope import Body, Name, Shape
from genie_agent.wire.files import Flake
from genie_agent.wire.post import NoteEvidence, Post
from genie_agent.wire.results import EvalResult

ThreadId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class Ask(Body):
    kind = "ask"
    keyed = True
    thread: ThreadId
    text: str
    speak_as: Name | None = None
    flake: Flake | None = None


class Accepted(Body):
    kind = "accepted"
    position: int = Field(description="Everything that replies to it comes later in the ledger")


class Follow(Body):
    """Returns once there is a later post, other progress, or nothing in flight."""

    kind = "follow"
    thread: ThreadId
    after: int
    progress: str | None = Field(default=None, description="As last seen; null to ignore progress")


class NumberedPost(Shape):
    position: int
    in_reply_to: int | None
    post: Post


class Update(Body):
    kind = "update"
    posts: list[NumberedPost]
    progress: str
    in_flight: bool


class Evaluate(Body):
    kind = "evaluate"
    flake: Flake


class Evaluated(EvalResult):
    kind = "evaluated"
    summary: str = Field(description="What was evaluated, and how")
    remarks: list[str]


class Fix(Body):
    kind = "fix"
    flake: Flake
    done: list[str] = Field(
        default=[], description="Each earlier `tracking`, whose file is now sent"
    )


class Choice(Shape):
    cause: str
    diff: str


class Fixed(Body):
    kind = "fixed"
    outcome: Literal["sound", "verified", "choices", "unfixed"]
    cause: str
    label: str
    remarks: list[str]
    diff: str = ""
    choices: list[Choice] = Field(default=[])
    files: dict[str, list[str]] = Field(default={}, description="Each text, before and after")
    untracked: str = Field(default="", description="A file to send as if git tracked it")
    tracking: str = Field(default="", description="Why, and the command that does so")


class Recall(Body):
    kind = "recall"
    text: str


class Recalled(Body):
    kind = "recalled"
    notes: list[NoteEvidence]


class Search(Body):
    kind = "search"
    text: str


class Searched(Body):
    kind = "searched"
    hits: list[dict[str, Any]]


class ReadLog(Body):
    kind = "read_log"
    thread: ThreadId


class Log(Body):
    kind = "log"
    events: list[dict[str, Any]]


class ReadStatus(Body):
    kind = "read_status"


class Status(Body):
    kind = "status"
    healthy: bool
    pid: int
    daemons: dict[str, str]
    isolation: str
    model: str
    queues: dict[str, int]


class ReadStats(Body):
    kind = "read_stats"


class Stats(Body):
    kind = "stats"
    tallies: dict[str, dict[str, int]]


class ListThreads(Body):
    kind = "list_threads"
    limit: int = Field(gt=0, le=1000)


class ThreadSummary(Shape):
    thread: str
    at: str = Field(description="Of its latest message or post")
    asker: str
    tier: str
    room: str | None
    link: str | None
    state: str
    outcome: str | None = Field(description="Of its latest answer, or `refused`")
    question: str = Field(description="How the first one begins; empty once erased or archived")


class ThreadList(Body):
    kind = "thread_list"
    threads: list[ThreadSummary]


class Block(Body):
    kind = "block"
    pattern: str


class Unblock(Body):
    kind = "unblock"
    pattern: str


class ListBlocks(Body):
    kind = "list_blocks"


class BlockList(Body):
    kind = "block_list"
    patterns: list[str]
    configured: list[str] = Field(description="Those under [people]")
