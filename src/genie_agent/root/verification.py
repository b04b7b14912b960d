"""Decides whether a patch has earned "fix verified". Root evaluates both sides itself."""

import asyncio
import contextlib

from genie_agent.core import diff, patch_review
from genie_agent.core.patch_review import Comparison, Objection
from genie_agent.core.text import code_block, code_span, without_middle
from genie_agent.root.browse import BadPath, Browser
from genie_agent.root.evaluation import diagnosis, trace
from genie_agent.root.evaluation.query import Query
from genie_agent.root.toolkit import ToolContext
from genie_agent.root.trees import Tree
from genie_agent.wire.post import EvalEvidence, Evidence, FixEvidence

_DIFF_SIZE = 12_000
_ATTRIBUTES_TRIED = 3
_HOLLOW = ("null", "{}", "[]", '""', '"«lambda»"')
_BUILDABLE = ("packages.", "checks.", "devShells.", "nixosConfigurations.", "homeConfigurations.")


async def verify(context: ToolContext, tree: Tree) -> list[Evidence]:
    """The evaluations before and after, where there are any, and the patch with its verdict."""
    changes = await asyncio.to_thread(context.parts.trees.changes, context.history.thread_id, tree)
    if not changes:
        return []
    patch, reason = await asyncio.to_thread(diff.unified, changes), None
    evaluations = await _before_and_after(context, tree)
    try:
        if len(patch.encode()) > _DIFF_SIZE:
            raise Objection(patch_review.TOO_LARGE)
        if not evaluations:
            raise Objection("no evaluation failed without the patch")
        before, after = evaluations
        _compare(before, after, changes)
        await asyncio.to_thread(patch_review.review, changes, before.result.stderr_tail)
        await _probe(context, tree, before)
    except Objection as objection:
        reason = str(objection)
    fix = FixEvidence(
        flake=tree.name,
        attribute=evaluations[0].attribute if evaluations else "",
        diff=without_middle(context.parts.redactor.redact(patch), _DIFF_SIZE),
        verified=reason is None,
        withheld_because=reason,
    )
    return [*evaluations, fix]


def describe_fix(fix: FixEvidence) -> str:
    target = code_span(f"{fix.flake}#{fix.attribute}".removesuffix("#"))
    label = f"**Fix verified:** {target} failed without this patch, and evaluates with it."
    if not fix.verified:
        label = f"**Unverified patch:** {fix.withheld_because}."
    return f"{label}\n\n{code_block(fix.diff, 'diff')}"


async def _before_and_after(context: ToolContext, tree: Tree) -> list[EvalEvidence]:
    """For the first thing that this thread evaluated and that fails without the patch."""
    made = [
        e
        for e in context.history.evidence()
        if isinstance(e, EvalEvidence) and e.flake == tree.name
    ]
    # Where any evaluation of an attribute had stubs, both sides get them.
    stubbed = {e.attribute for e in made if e.stubbed}
    queries = [
        Query(e.attribute, check=e.check, stub_secrets=e.attribute in stubbed)
        for e in made
        if not (e.expression or e.apply)
    ]
    for query in list(dict.fromkeys(queries))[:_ATTRIBUTES_TRIED]:
        before = await context.evaluate(tree.unedited, query)
        absent = diagnosis.NO_SUCH_OUTPUT in before.result.stderr_tail
        # An attribute that the model made up is missing before its patch, and proves nothing.
        if before.result.exit and not (absent and query != queries[0]):
            after = await context.evaluate(tree, query)
            if not (absent and diagnosis.NO_SUCH_OUTPUT in after.result.stderr_tail):
                return [before, after]
    return []


def _compare(before: EvalEvidence, after: EvalEvidence, changes: diff.Changes) -> None:
    value = after.result.stdout_tail
    if after.result.exit:
        raise Objection(patch_review.STILL_FAILS)
    if before.result.limit_hit or diagnosis.may_be_genies_doing(before.result.stderr_tail):
        raise Objection("the failure may have come from one of Genie's own limits")
    if set(after.stubbed) - set(before.stubbed) or any(map(diagnosis.is_secret_file, changes)):
        raise Objection("a stub for a secret file may have made the difference")
    if any(
        f"/{name}'" in before.result.stderr_tail and old is None
        for name, (old, _) in changes.items()
    ):
        raise Objection(patch_review.INVENTS)
    is_hollow = value in _HOLLOW or (after.attribute.startswith(_BUILDABLE) and ".drv" not in value)
    if is_hollow and not after.check:
        raise Objection(patch_review.REPLACES)


async def _probe(context: ToolContext, tree: Tree, before: EvalEvidence) -> None:
    """Raises Objection if the code that failed is gone, or is no longer reached."""
    store, thread, error = context.parts.trees, context.history.thread_id, before.result.stderr_tail
    # No path through the code avoids one of Nix's own. `fromJSON` reports syntax errors too.
    if any(line.startswith("error: syntax error, ") for line in error.split("\n")):
        return
    query = Query(before.attribute, check=before.check, stub_secrets=before.stub_secrets)
    versions = [
        Browser(store.path(thread, each), context.parts.redactor) for each in (tree.unedited, tree)
    ]
    for site in trace.sites(error):
        with contextlib.suppress(BadPath):
            texts = [await asyncio.to_thread(version.text, site.file) for version in versions]
            file = await asyncio.to_thread(Comparison, *texts)
            patch_review.review_site(file, site)
            for text in patch_review.probes(file, site):
                probed = await asyncio.to_thread(store.edited, thread, tree, {site.file: text})
                result = (await context.evaluate(probed, query)).result
                if result.exit == 0:
                    raise Objection("with the patch, the code that failed is no longer evaluated")
                if f"message: '{patch_review.PROBE_MARK}'" in result.stderr_tail:
                    return
