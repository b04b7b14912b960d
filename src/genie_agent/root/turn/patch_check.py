"""Decides whether a patch is offered, and has earned "fix verified". Root evaluates both sides."""

import asyncio
import contextlib
from dataclasses import dataclass, replace
from typing import NamedTuple

from genie_agent.core import diff, patch_review
from genie_agent.core.errors import Refused
from genie_agent.core.patch_review import Objection
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import code_block, code_span
from genie_agent.core.trust import TRUSTED
from genie_agent.readers import patches
from genie_agent.readers.runner import Readers
from genie_agent.root.access.caller import Caller, ToolError
from genie_agent.root.access.evaluations import Evaluations
from genie_agent.root.evaluation import diagnosis, trace
from genie_agent.root.evaluation.query import Query
from genie_agent.root.intake.shared_files import TREE_NAME
from genie_agent.root.ledger.events import FileShared, Posted, WorktreeAdded
from genie_agent.root.ledger.history import History
from genie_agent.root.posts import notices
from genie_agent.root.worktrees.browse import BadPath, confine
from genie_agent.root.worktrees.trees import Tree, TreeStore
from genie_agent.wire.post import EvalEvidence, Evidence, FixEvidence

_ATTRIBUTES_TRIED = 3
_COMPARING = "Comparing the files"
_HOLLOW = ("null", "{}", "[]", '""', '"«lambda»"')
_BUILDABLE = ("packages.", "checks.", "devShells.", "nixosConfigurations.", "homeConfigurations.")


class Trial(NamedTuple):
    query: Query
    before: EvalEvidence
    after: EvalEvidence


@dataclass(frozen=True)
class PatchCheck:
    evaluations: Evaluations
    store: TreeStore
    readers: Readers
    redactor: Redactor

    async def verify(self, caller: Caller, tree: Tree) -> list[Evidence]:
        """The evaluations before and after, where there are any, and the patch with its verdict."""
        history = caller.history
        changes = await asyncio.to_thread(self.store.changes, history.thread_id, tree)
        if not changes:
            return []
        try:
            trial = await self._deciding_trial(caller, tree)
            _, before, after = trial
            error = before.result.stderr_tail if before.result.exit else None
            arguments = (_as_sent(history, tree, changes), error, self.redactor)
            patch = await self.readers.run(
                patches.examine, *arguments, doing=_COMPARING, sender=history.sender
            )
        except (ToolError, Refused) as cause:
            return [
                _failed_attempt(tree, f"the patch could not be checked ({code_span(str(cause))})")
            ]
        if after.result.exit:
            failed = _failed_attempt(tree, _why_it_failed(trial))
            facts = {"file": before.file, "attribute": before.attribute, "digest": patch["digest"]}
            return [before, after, failed.model_copy(update=facts)]
        reason = None
        try:
            _compare(before, after, changes)
            if patch["objection"]:
                raise Objection(patch["objection"])
            await self._probe(caller, tree, trial)
        except (Objection, Refused) as objection:
            reason = str(objection).removesuffix(".")
        remarks = [notices.WHOLE_PATCH] if _follows_a_patch(history, tree) else []
        remarks += [notices.CRLF_PATCH] if "\r\n" in patch["diff"] else []
        fix = FixEvidence(
            flake=tree.name,
            file=before.file,
            attribute=before.attribute,
            diff=patch["diff"],
            verified=reason is None,
            withheld_because=reason,
            in_words=patch["in_words"],
            remarks=remarks,
            digest=patch["digest"],
        )
        return [before, after, fix]

    async def _deciding_trial(self, caller: Caller, tree: Tree) -> Trial:
        """What the patch breaks, or else the first that fails without it, or else the first."""
        trials = [await self._try(caller, tree, query) for query in _queries(caller, tree)]
        passing = [each for each in trials if not each.after.result.exit]
        broken = [each for each in trials if each not in passing and not each.before.result.exit]
        # An attribute that the model made up is missing before its patch, and proves nothing.
        failing = [
            each
            for each in trials
            if each.before.result.exit
            if not (_is_absent(each.before) and (each is not trials[0] or _is_absent(each.after)))
        ]
        # The same thing may have been tried again with an input updated, which the patch needs.
        repaired = [
            x for x in failing if x in passing and _subject(x.before) == _subject(failing[0].before)
        ]
        return [*broken, *repaired, *failing, *passing, *trials][0]

    async def _try(self, caller: Caller, tree: Tree, query: Query) -> Trial:
        before = await self.evaluations.evaluate(caller, tree.unedited, query)
        # What the asker's words chose for one side holds for the other.
        query = Query.of(before)
        return Trial(query, before, await self.evaluations.evaluate(caller, tree, query))

    async def _probe(self, caller: Caller, tree: Tree, trial: Trial) -> None:
        """Raises Objection if the code that failed is gone, or is no longer reached."""
        store, history, error = self.store, caller.history, trial.before.result.stderr_tail
        # No path through the code avoids one of Nix's own. `fromJSON` reports syntax errors too.
        if any(line.startswith("error: syntax error, ") for line in error.split("\n")):
            return
        tops = [store.path(history.thread_id, each) for each in (tree.unedited, tree)]
        for site in trace.sites(error):
            with contextlib.suppress(BadPath):
                files = [confine(top, site.file) for top in tops]
                if not all(file.is_file() for file in files):
                    continue
                probes = await self.readers.run(
                    patches.probes, *files, site, doing=_COMPARING, sender=history.sender
                )
                if probes["objection"]:
                    raise Objection(probes["objection"])
                for text in probes["texts"]:
                    probed = await asyncio.to_thread(
                        store.edited, history.thread_id, tree, {site.file: text}
                    )
                    result = (await self.evaluations.evaluate(caller, probed, trial.query)).result
                    if result.exit == 0:
                        raise Objection(
                            "with the patch, the code that failed is no longer evaluated"
                        )
                    if f"message: '{patch_review.PROBE_MARK}'" in result.stderr_tail:
                        return


def _failed_attempt(tree: Tree, reason: str) -> FixEvidence:
    return FixEvidence(
        flake=tree.name,
        attribute="",
        diff="",
        verified=False,
        withheld_because=reason,
        offered=False,
    )


def describe_fix(fix: FixEvidence) -> str:
    target = code_span(f"{fix.file or fix.flake}#{fix.attribute}".removesuffix("#"))
    if not fix.offered:
        return f"An attempt to patch {target} failed, so there is no diff: {fix.withheld_because}."
    label = f"**Fix verified:** {target} failed without this patch, and evaluates with it."
    if not fix.verified:
        label = f"**Unverified patch:** {fix.withheld_because}."
    return "\n\n".join([label, fix.in_words or code_block(fix.diff, "diff"), *fix.remarks])


def _queries(caller: Caller, tree: Tree) -> list[Query]:
    """The first things that were evaluated in these files, or else their likeliest output."""
    came = _arrival(caller.history, tree)
    steps = [step for step in caller.history.steps(part=None) if step.position > came]
    found = [item for step in steps for item in step.body["evidence"] if item["type"] == "eval"]
    made = [e for e in map(EvalEvidence.model_validate, found) if e.flake == tree.name]
    # Where any evaluation of a subject had stubs, both sides get them.
    stubbed = {_subject(e) for e in made if e.stubbed}
    # The same for import-from-derivation. An approval, though, was for one evaluation.
    trusted = {_subject(e) for e in made if e.trusted and caller.tier == TRUSTED}
    queries = [
        replace(Query.of(e), stub_secrets=_subject(e) in stubbed, trusted=_subject(e) in trusted)
        for e in made
        if not (e.expression or e.apply)
    ]
    return list(dict.fromkeys(queries))[:_ATTRIBUTES_TRIED] or [Query()]


def _subject(evaluation: EvalEvidence) -> Query:
    return replace(Query.of(evaluation), stub_secrets=False, trusted=False, update="")


def _arrival(history: History, tree: Tree) -> int:
    """The position at which the unedited files came."""
    added = history.ledger.read(history.thread_id, WorktreeAdded)
    return next((a.position for a in added if a.body.get("folder") == tree.unedited.folder), 0)


def _is_absent(evaluation: EvalEvidence) -> bool:
    return diagnosis.NO_SUCH_OUTPUT in evaluation.result.stderr_tail


def _why_it_failed(trial: Trial) -> str:
    if trial.after.unfetched:
        return f"{code_span(trial.after.unfetched)} could not be fetched to try the patch"
    result = trial.after.result
    if result.limit_hit or diagnosis.may_be_genies_doing(result.stderr_tail):
        return "with the patch, the evaluation may have met one of Genie's own limits"
    return patch_review.STILL_FAILS if trial.before.result.exit else patch_review.BREAKS


def _as_sent(history: History, tree: Tree, changes: diff.Changes) -> diff.Changes:
    """An attachment is stored without its byte order mark, which a diff must have."""
    files = [each.body for each in history.ledger.read(history.thread_id, FileShared) if each.body]
    marks = {
        file["name"]: "\ufeff" * file.get("had_bom", False)
        for file in files
        if tree.name == TREE_NAME
    }
    return {
        name: (before and marks.get(name, "") + before, marks.get(name, "") + after)
        for name, (before, after) in changes.items()
    }


def _follows_a_patch(history: History, tree: Tree) -> bool:
    """Whether one was offered since these files came."""
    return any(
        item["type"] == "fix" and item["flake"] == tree.name and item.get("offered", True)
        for post in history.ledger.read(history.thread_id, Posted, after=_arrival(history, tree))
        for item in post.body.get("evidence") or ()
    )


def _compare(before: EvalEvidence, after: EvalEvidence, changes: diff.Changes) -> None:
    value = after.result.stdout_tail
    if before.unfetched or not before.result.exit:
        raise Objection("no evaluation failed without the patch")
    if before.result.limit_hit or diagnosis.may_be_genies_doing(before.result.stderr_tail):
        raise Objection("the failure may have come from one of Genie's own limits")
    if set(after.stubbed) - set(before.stubbed) or any(map(diagnosis.is_secret_file, changes)):
        raise Objection("a stub for a secret file may have made the difference")
    missing = diagnosis.missing_files(before.result.stderr_tail)
    if any(name in missing and old is None for name, (old, _) in changes.items()):
        raise Objection(patch_review.INVENTS)
    is_hollow = value in _HOLLOW or (after.attribute.startswith(_BUILDABLE) and ".drv" not in value)
    if is_hollow and not after.check:
        raise Objection(patch_review.REPLACES)
