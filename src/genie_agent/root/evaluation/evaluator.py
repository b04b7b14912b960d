"""Evaluates a worktree, and turns the outcome into evidence."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from genie_agent.config.schema import Config
from genie_agent.core import text
from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.root.evaluation import diagnosis, nix
from genie_agent.root.evaluation.attempt import Attempt, Ran
from genie_agent.root.evaluation.declarations import Declarations
from genie_agent.root.evaluation.inputs import FetchFailed
from genie_agent.root.evaluation.pins import FindCommit, reference_for
from genie_agent.root.evaluation.query import NOBODY, Asker, Query
from genie_agent.root.evaluation.remarks import listed, remarks
from genie_agent.root.evaluation.report import Report
from genie_agent.root.evaluation.resources import Resources
from genie_agent.root.evaluation.subjects import Readings, subjects
from genie_agent.root.worktrees.trees import Tree
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.post import EvalEvidence
from genie_agent.wire.results import EvalResult

_STDOUT_SIZE = 2000


class Evaluator:
    def __init__(
        self,
        config: Config,
        sandbox: Sandbox,
        redactor: Redactor,
        find_commit: FindCommit | None = None,
    ) -> None:
        self._resources = Resources(config, sandbox, redactor, find_commit)
        self.backend = self._resources.backend
        self.declarations = Declarations(self._resources)
        self.repairs = self._resources.repairs
        self.slots = self._resources.slots
        self.forget = self._resources.forget
        self.keep_defaults_fresh = self._resources.pins.keep_fresh

    async def evaluate(
        self, tree: Tree, top: Path, query: Query, asker: Asker = NOBODY
    ) -> EvalEvidence:
        """Where the query leaves a choice, the first likely subject that fails is the one."""
        await nix.require_new_enough()
        began, clues = time.time(), asker.clues
        query = replace(
            query, system=query.system or clues.system, release=query.release or clues.release
        )
        first, *others = await asyncio.to_thread(subjects, tree, top, query, clues)
        ran, skipped = await self._best_reading(tree, top, first, asker), []
        passed = list(ran.report.passed)
        if passed and _says_little(ran):
            # What the asker most likely meant has passed, and that counts for more.
            skipped, passed = [ran.query.attribute], passed[1:]
            again = replace(query, attribute=ran.report.passed[0])
            ran = await Attempt(self._resources, tree, top, again, asker).run()
        for readings in others if ran.report.exit == 0 else ():
            other = await self._best_reading(tree, top, readings, asker)
            if _says_little(other):
                skipped.append(other.query.file)
            elif other.report.exit:
                ran, passed = other, [ran.query.file or ran.query.attribute, *passed]
                break
            else:
                passed.append(other.query.file)
        chose = not (query.attribute or query.file or query.expression or query.check)
        found = _about_choice(ran, passed, skipped) if chose else []
        has_submodules = (top / ".gitmodules").is_file()
        found += remarks(ran, tree, self._resources.settings, began, has_submodules=has_submodules)
        return _evidence(ran, tree, found)

    async def report(self, tree: Tree, top: Path, query: Query, asker: Asker) -> Report:
        """What Nix says of a subject that has been chosen already."""
        return (await Attempt(self._resources, tree, top, query, asker).run()).report

    async def fetch_default(self, name: str, asker: Asker) -> None:
        """Makes that entry of the registry one of `folders`, if it can be had."""
        if url := self._resources.settings.registry.get(name):
            with contextlib.suppress(FetchFailed, Refused):
                await self._resources.pins.pin(reference_for(url), asker, of_registry=True)

    @contextlib.contextmanager
    def folders(self, inputs: Mapping[str, str]) -> Iterator[dict[str, Path]]:
        """Those of an evidence's inputs that are cached, and the defaults that have been used."""
        resources = self._resources
        defaults = resources.settings.registry.items()
        kept = {name: resources.pins.kept(reference_for(url)) for name, url in defaults}
        digests = {name: pin.input.digest for name, pin in kept.items() if pin}
        digests |= {name: bytes.fromhex(digest) for name, digest in inputs.items()}
        with resources.inputs.holding(digests.values()):
            folders = {name: resources.inputs.folder(digest) for name, digest in digests.items()}
            yield {name: folder for name, folder in folders.items() if folder.is_dir()}

    async def _best_reading(self, tree: Tree, top: Path, readings: Readings, asker: Asker) -> Ran:
        """A module that could be for either system is for the one that knows its options best."""
        tried: list[Ran] = []
        for query in readings:
            ran = await Attempt(self._resources, tree, top, query, asker).run()
            if not diagnosis.unknown_option(ran.report.trace):
                return tried[0] if tried and _says_little(ran) else ran
            tried.append(ran)
        return max(tried, key=lambda ran: diagnosis.unknown_option(ran.report.trace).count("."))


def _says_little(ran: Ran) -> bool:
    report = ran.report
    is_ours = ran.unfetched or report.limit_hit or diagnosis.may_be_genies_doing(report.trace)
    return bool(report.exit and is_ours)


def _about_choice(ran: Ran, passed: list[str], skipped: list[str]) -> list[str]:
    sentences = {
        "These evaluate without an error": passed,
        "These cannot be evaluated here": skipped,
        "Not tried": ran.report.untried,
    }
    said = [f"{words}: {listed(names)}." for words, names in sentences.items() if names]
    return [" ".join(["Genie chose what to evaluate.", *said])] if said else []


def _evidence(ran: Ran, tree: Tree, remarks: list[str]) -> EvalEvidence:
    report = ran.report
    result = EvalResult(
        exit=report.exit,
        stdout_tail=text.tail(report.value, _STDOUT_SIZE),
        stderr_tail=report.trace,
        limit_hit=report.limit_hit,
    )
    return EvalEvidence(
        flake=tree.name,
        revision=tree.described_revision,
        result=result,
        stubbed=ran.stubbed,
        inputs={name: input.digest.hex() for name, input in ran.inputs.items()},
        unfetched=ran.unfetched,
        remarks=remarks,
        **vars(ran.query),
    )
