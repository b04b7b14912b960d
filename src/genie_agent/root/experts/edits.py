"""An expert's edits, laid over the thread's worktree for one evaluation."""

import asyncio

from genie_agent.root.browse import BadPath
from genie_agent.root.experts.package import sendable_tree
from genie_agent.root.toolkit import ToolContext
from genie_agent.root.trees import Tree
from genie_agent.wire.expert import Edit


async def with_edits(context: ToolContext, edits: list[Edit]) -> Tree | None:
    """None if there is no worktree that this expert may see, or the edits do not fit it."""
    tree = sendable_tree(context)
    if tree is None or not edits:
        return tree
    files = {edit.path: edit.text for edit in edits}
    try:
        return await asyncio.to_thread(
            context.parts.trees.edited, context.history.thread_id, tree, files
        )
    except BadPath:
        return None
