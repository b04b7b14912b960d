"""`genie notes add`: a folder or public repository of documentation becomes a bank."""

import asyncio
import tempfile
from pathlib import Path

import re2

from genie_agent.config.community import DOCUMENT_BANKS
from genie_agent.core import flake_ref
from genie_agent.core.trust import PUBLIC, TRUSTED
from genie_agent.readers import sections
from genie_agent.readers.runner import Writable
from genie_agent.root.memory import shelves
from genie_agent.root.parts import Parts
from genie_agent.root.queries import remote_reference
from genie_agent.root.trees import TreeStore, filling_bounds
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import Snapshot
from genie_agent.wire.notes import AddDocuments, BankSummary, DocumentsAdded


async def add(parts: Parts, request: AddDocuments) -> DocumentsAdded:
    """Replaces the bank of that name, whole."""
    scratch = tempfile.TemporaryDirectory(prefix="genie-")
    try:
        name, count, text = await _split(parts, request.source, Path(scratch.name))
    finally:
        await asyncio.to_thread(scratch.cleanup)
    if not count:
        raise Refused("invalid", "there is no Markdown text (.md, .markdown or .mdx) to add")
    name = request.name or re2.sub(r"[^\w.-]+", "-", name).strip("._-")[:64] or "project"
    library, bank = parts.library, DOCUMENT_BANKS + name
    file = library.shelves.documents(name, request.scope)
    await asyncio.to_thread(shelves.write, file, text)
    other = library.shelves.documents(name, TRUSTED if request.scope == PUBLIC else PUBLIC)
    other.unlink(missing_ok=True)
    library.refresh([bank])
    await library.indexed()
    return DocumentsAdded(bank=BankSummary(name=bank, scope=request.scope, notes=count))


async def _split(parts: Parts, source: Snapshot | str, scratch: Path) -> tuple[str, int, str]:
    """The source's name, the number of its sections, and those as lines of JSON."""
    limits, owner = parts.config.limits, parts.config.owner_mxid
    store = TreeStore(scratch, limits, parts.redactor)
    if isinstance(source, str):
        repository = flake_ref.parse(remote_reference(source, ""))
        tree = await parts.repositories.clone(repository, store, "", owner)
        start = repository.subfolder
    else:
        start, tree = "", await store.receive("", source, owner, parts.readers)
    (bank := scratch / "bank").touch()
    count = await parts.readers.run(
        sections.write_all,
        *(store.path("", tree), start, parts.redactor, Writable(bank)),
        doing="Splitting the documents",
        sender=owner,
        bounds=filling_bounds(limits),
    )
    return tree.name, count, await asyncio.to_thread(bank.read_text, "ascii")
