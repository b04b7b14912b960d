"""The limits on messages, threads and worktrees."""

from typing import Annotated

from pydantic import Field

from genie_agent.config.values import (
    GIB,
    KIB,
    MIB,
    Count,
    Seconds,
    Section,
    Size,
)


class Limits(Section):
    message_size: Annotated[Size, Field(le=512 * KIB)] = 64 * KIB
    """Bounds one message."""
    attachment_size: Annotated[Size, Field(le=4 * MIB)] = MIB
    """Bounds one attached file."""
    public_questions: Count = 10
    """Bounds a public sender's questions in each window."""
    question_window_s: Seconds = 600
    """Bounds that window."""
    thread_questions: Count = 50
    """Bounds questions in one Matrix thread, which ends a loop between bots."""
    context_lines: Annotated[Count, Field(le=500)] = 200
    """Bounds others' lines kept in one thread."""
    approval_wait_s: Seconds = 24 * 3600
    """Bounds the wait for an approval."""
    human_wait_s: Seconds = 72 * 3600
    """Bounds the wait that `!human` opens."""
    outage_wait_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 300
    """Bounds a question's wait for a model or guard that is [down](model-servers.md#outages)."""
    answer_size: Annotated[Size, Field(le=512 * KIB)] = 32 * KIB
    """Bounds one draft."""
    tool_output_size: Annotated[Size, Field(ge=KIB, le=128 * KIB)] = 8 * KIB
    """Bounds one tool result."""
    worktree_size: Size = 64 * MIB
    """Bounds one worktree. Large binary files get stand-ins, and do not count."""
    worktree_files: Count = 20_000
    """Bounds its files."""
    worktrees: Count = 4
    """Bounds worktrees in one thread."""
    all_worktrees_size: Size = 2 * GIB
    """Bounds all worktrees on disk. Identical ones count once. One sender gets half at most."""
    mirror_size: Size = 256 * MIB
    """Bounds one repository's history."""
    mirror_cache_size: Size = 4 * GIB
    """Bounds the histories of all repositories."""
    queued_messages: Count = 8
    """Bounds unanswered messages in one thread."""
    active_threads: Count = 256
    """Bounds threads with an unanswered message, and idle workers. One sender gets half at most."""
    tool_calls: Count = 24
    """Bounds one agent's tool calls in one turn."""
    worker_idle_s: Seconds = 120
    """Bounds a worker's life after its thread's last turn."""

    def worktree_excess(self, files: int, size: int) -> str | None:
        if files > self.worktree_files:
            return f"has over {self.worktree_files:,} files (`limits.worktree_files`)"
        if size > self.worktree_size:
            return f"has over {self.worktree_size:,} bytes (`limits.worktree_size`)"
        return None
