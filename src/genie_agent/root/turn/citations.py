"""Checks a draft's quotes against root's own record."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from genie_agent.core.linear import run_linear
from genie_agent.core.text import one_line
from genie_agent.root.access.caller import Caller
from genie_agent.root.access.files import INPUT, Files
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.root.worktrees.browse import BadPath
from genie_agent.root.worktrees.trees import Tree
from genie_agent.wire.post import NoteEvidence
from genie_agent.wire.results import Citation

_SOURCES = {name for name, tool in TOOLS.items() if tool.result_by != "model"}


@dataclass(frozen=True)
class Citations:
    files: Files

    async def is_supported(self, caller: Caller, citation: Citation) -> bool:
        """Whether the quote is in the very source that it names. White space may differ."""
        if not (quote := one_line(citation.quote)):
            return False
        texts = [
            *await self.texts_of(caller, citation),
            *await self.texts_before_patch(caller, citation),
        ]
        return await run_linear(
            sum(map(len, texts)), lambda: any(quote in one_line(t) for t in texts)
        )

    async def texts_of(self, caller: Caller, citation: Citation) -> list[str]:
        """What its source may be, the latest last. Of a large file, the part around the quote."""
        history, source = caller.history, citation.source
        tool = source.lower() if source.lower() in _SOURCES else None
        texts = [
            step.body["result"] for step in history.steps(part=None) if step.event.tool == tool
        ]
        notes = [item for item in history.evidence() if isinstance(item, NoteEvidence)]
        texts += [
            f"{note.title}\n{note.text}" for note in notes if source in (note.source, note.title)
        ]
        texts += [history.question()] if source.lower() == "question" else []
        # A thread without files can still quote the default inputs.
        trees: Sequence[Tree | None] = [*history.trees().values()] or [None]
        return texts + await self._files(caller, trees, citation)

    async def texts_before_patch(self, caller: Caller, citation: Citation) -> list[str]:
        """An answer quotes the faulty line, which its patch has just removed."""
        path = _path(citation).removeprefix("./")
        edited = [tree for tree in caller.history.trees().values() if path in tree.changed]
        return await self._files(caller, [tree.unedited for tree in edited], citation)

    async def _files(
        self, caller: Caller, trees: Sequence[Tree | None], citation: Citation
    ) -> list[str]:
        texts = []
        for tree in trees:
            with contextlib.suppress(BadPath):
                texts.append(
                    await self.files.excerpt(caller, tree, _path(citation), citation.quote)
                )
        return texts


def _path(citation: Citation) -> str:
    """Models like to add the line, in many forms."""
    prefix = INPUT if citation.source.startswith(INPUT) else ""
    return prefix + citation.source.removeprefix(prefix).partition(":")[0]
