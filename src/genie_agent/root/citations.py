"""Checks a draft's quotes against root's own record."""

import asyncio
import contextlib

from genie_agent.core.linear import run_linear
from genie_agent.core.text import one_line
from genie_agent.root.browse import BadPath, Browser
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
    return texts + await _files(context, [*history.trees().values()], citation)


async def texts_before_patch(context: ToolContext, citation: Citation) -> list[str]:
    """An answer quotes the faulty line, which its patch has just removed."""
    path = citation.source.partition(":")[0].removeprefix("./")
    edited = [tree for tree in context.history.trees().values() if path in tree.changed]
    return await _files(context, [tree.unedited for tree in edited], citation)


async def _files(context: ToolContext, trees: list[Tree], citation: Citation) -> list[str]:
    texts = []
    for tree in trees:
        with contextlib.suppress(BadPath):
            top = context.parts.trees.path(context.history.thread_id, tree)
            browser = Browser(top, context.parts.redactor)
            texts.append(await asyncio.to_thread(browser.text, citation.source.partition(":")[0]))
    return texts
