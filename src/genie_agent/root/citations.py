"""Checks a draft's quotes against root's own record."""

import asyncio
import contextlib

from genie_agent.core.text import one_line
from genie_agent.root.browse import BadPath
from genie_agent.root.toolkit import ToolContext
from genie_agent.wire.post import NoteEvidence
from genie_agent.wire.results import Citation

# The results of these steps are a model's own words.
_NO_SOURCES = ("split", "reply", "verification", "doubt")


async def is_supported(context: ToolContext, citation: Citation) -> bool:
    """Whether the quote is in the very source that it names. White space may differ."""
    quote = one_line(citation.quote)
    return bool(quote) and any(
        quote in one_line(t) for t in await texts_of(context, citation.source)
    )


async def texts_of(context: ToolContext, source: str) -> list[str]:
    history = context.history
    tool = None if source.lower() in _NO_SOURCES else source.lower()
    texts = [step.body["result"] for step in history.steps(part=None) if step.event.tool == tool]
    notes = [item for item in history.evidence() if isinstance(item, NoteEvidence)]
    texts += [f"{note.title}\n{note.text}" for note in notes if source in (note.source, note.title)]
    texts += [history.question()] if source.lower() == "question" else []
    path = source.partition(":")[0]  # Models like to add the line.
    for name in history.trees():
        with contextlib.suppress(BadPath):
            texts.append(await asyncio.to_thread(context.browser(name).text, path))
    return texts
