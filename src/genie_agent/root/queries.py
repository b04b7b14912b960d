"""Requests that involve no model. The `genie` command also runs them itself while root is down."""

import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path

from genie_agent.config.schema import Config
from genie_agent.core import flake_ref
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import marked
from genie_agent.daemon.folders import remove
from genie_agent.readers.runner import Readers
from genie_agent.root.archive.archivist import Archivist
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.evaluation.query import Asker, Query
from genie_agent.root.evidence import summarise
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.library import Library
from genie_agent.root.repositories import Repositories
from genie_agent.root.trees import TreeStore
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.envelope import Refused
from genie_agent.wire.operator import (
    Evaluate,
    Evaluated,
    Log,
    ReadLog,
    ReadStats,
    Recall,
    Recalled,
    Stats,
)


def remote_reference(location: str, attribute: str) -> str:
    try:
        flake_ref.parse(reference := f"{location}#{attribute}".removesuffix("#"))
    except flake_ref.BadReference as error:
        raise Refused("invalid", str(error)) from None
    return reference


@dataclass(frozen=True)
class PublicEvaluations:
    config: Config
    redactor: Redactor
    sandbox: Sandbox
    evaluator: Evaluator
    repositories: Repositories

    async def evaluate(self, request: Evaluate) -> Evaluated:
        if not self.sandbox.jailed:
            raise Refused("no_jail", f"a public evaluation needs a jail: {self.sandbox.problem}")
        source, query = request.flake.source, Query(request.flake.attribute)
        folder, owner = Path(tempfile.mkdtemp(prefix="genie-")), self.config.owner_mxid
        store = TreeStore(folder, self.config.limits, self.redactor)
        try:
            if isinstance(source, str):
                repository = flake_ref.parse(remote_reference(source, query.attribute))
                tree = await self.repositories.clone(repository, store, "", owner)
            else:
                tree = await store.receive("", source, owner, Readers(self.sandbox))
            evidence = await self.evaluator.evaluate(
                tree, store.path("", tree), query, Asker(owner)
            )
        finally:
            await asyncio.to_thread(remove, folder)
        result = evidence.result
        return Evaluated(
            exit=result.exit,
            stdout_tail=marked(result.stdout_tail),
            stderr_tail=marked(result.stderr_tail),
            limit_hit=result.limit_hit,
            summary=summarise(evidence),
            remarks=evidence.remarks,
        )


async def recall(library: Library, request: Recall) -> Recalled:
    await library.indexed()
    return Recalled(notes=library.search(request.text, library.scopes))


async def read_log(ledger: Ledger, archivist: Archivist, request: ReadLog) -> Log:
    records: list[Record[Event]] = ledger.read(request.thread)
    if not records:
        raise Refused("no_thread", f"there is no thread {request.thread}")
    try:
        archived = await archivist.archived_bodies(request.thread)
    except ArchiveError as error:
        raise Refused("archive", f"its text is in the archive, which fails: {error}") from None
    whole = (each.with_body(each.body or archived.get(each.position, {})) for each in records)
    return Log(events=[record.as_json() for record in whole])


async def read_stats(ledger: Ledger, _request: ReadStats) -> Stats:
    return Stats(tallies=ledger.views.tallies.all())
