"""Checks a draft's quotes against root's own record."""

import contextlib
from collections.abc import Sequence

from genie_agent.core.linear import run_linear
from genie_agent.core.text import one_line
from genie_agent.root import file_access
from genie_agent.root.browse import BadPath
from genie_agent.root.toolkit import ToolContext
from genie_agent.root.trees import Tree
from genie_agent.wire.post import NoteEvidence
from genie_agent.wire.results import Citation

# The results of these steps are a model's own words.
_NO_SOURCES = ("split", "reply", "verification", "doubt")


async def is_supported(context: ToolContext, citation: Citation) -> bool:
    """Whether the quote is in the very source that it names. White space may differ."""
    if not (quote := one_line(citation.quote)):
        return False
    texts = [*await texts_of(context, citation), *await texts_before_patch(context, citation)]
    return await run_linear(sum(map(len, texts)), lambda: any(quote in one_line(t) for t in texts))


async def texts_of(context: ToolContext, citation: Citation) -> list[str]:
    """What its source may be, the latest last. Of a large file, the part around the quote."""
    history, source = context.history, citation.source
    tool = None if source.lower() in _NO_SOURCES else source.lower()
    texts = [step.body["result"] for step in history.steps(part=None) if step.event.tool == tool]
    notes = [item for item in history.evidence() if isinstance(item, NoteEvidence)]
    texts += [f"{note.title}\n{note.text}" for note in notes if source in (note.source, note.title)]
    texts += [history.question()] if source.lower() == "question" else []
    # A thread without files can still quote the default inputs.
    trees: Sequence[Tree | None] = [*history.trees().values()] or [None]
    return texts + await _files(context, trees, citation)


async def texts_before_patch(context: ToolContext, citation: Citation) -> list[str]:
    """An answer quotes the faulty line, which its patch has just removed."""
    path = _path(citation).removeprefix("./")
    edited = [tree for tree in context.history.trees().values() if path in tree.changed]
    return await _files(context, [tree.unedited for tree in edited], citation)


def _path(citation: Citation) -> str:
    """Models like to add the line, in many forms."""
    prefix = file_access.INPUT if citation.source.startswith(file_access.INPUT) else ""
    return prefix + citation.source.removeprefix(prefix).partition(":")[0]


async def _files(
    context: ToolContext, trees: Sequence[Tree | None], citation: Citation
) -> list[str]:
    texts = []
    for tree in trees:
        with contextlib.suppress(BadPath):
            texts.append(await file_access.excerpt(context, tree, _path(citation), citation.quote))
    return texts
