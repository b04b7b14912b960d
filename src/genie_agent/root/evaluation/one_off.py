"""Evaluates files or a repository that no thread keeps, with a stranger's rights."""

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
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.evaluation.query import Asker, Query
from genie_agent.root.posts.evidence import summarise
from genie_agent.root.worktrees.repositories import Repositories
from genie_agent.root.worktrees.trees import TreeStore
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.envelope import Refused
from genie_agent.wire.operator import Evaluate, Evaluated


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
                repository = flake_ref.parse(flake_ref.remote_reference(source, query.attribute))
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
