"""Runs the repair rules on a thread's files before any model does, and words what came of it."""

import asyncio
from dataclasses import dataclass

from genie_agent.core.text import code_block
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.access.patch_check import PatchCheck
from genie_agent.root.evaluation import repair_words
from genie_agent.root.evaluation.repair import Patch, Repair
from genie_agent.root.ledger.events.turns import StepTaken, WorktreeAdded
from genie_agent.root.ledger.history import History
from genie_agent.root.posts import fixes
from genie_agent.root.worktrees.trees import Tree
from genie_agent.wire.post import EvalEvidence, Evidence, FixEvidence

STEP = "repair"

_TO_THE_MODEL = {
    "verified": "Genie's rules have repaired this, and will post the diff. Just explain it.",
    "choices": "Genie will offer these as choices. If you can tell which is meant, `edit` that in.",
    "unfixed": "Genie's rules have edited your copy this far. The rest is yours.",
}


@dataclass(frozen=True)
class RuleFixes:
    patch_check: PatchCheck

    async def attempt(self, caller: Caller, before: EvalEvidence) -> Outcome | None:
        """What is sure goes into the thread's worktree. None if the rules had nothing to say."""
        check, tree = self.patch_check, caller.trees()[before.flake]
        if tree.changed or not (repair := await check.evaluations.repair(caller, tree, before)):
            return None
        outcome, first = repair.outcome, repair.patches[0]
        if not first.moves or (outcome == "unfixed" and not first.is_certain):
            return None
        offered = [await self._offer(caller, tree, repair, each) for each in repair.patches]
        said = [_TO_THE_MODEL[outcome], repair_words.cause(repair)]
        for fix in offered:
            said += [fix.causes * (outcome == "choices"), fix.diff and code_block(fix.diff, "diff")]
        evidence: list[Evidence] = [*offered]
        if outcome != "choices":
            evidence.insert(0, first.after)
            if first.files:
                thread = caller.history.thread_id
                edited = await asyncio.to_thread(check.store.edited, thread, tree, first.files)
                caller.history.record(WorktreeAdded(), vars(edited))
        return Outcome("\n\n".join(filter(None, said)), evidence)

    async def _offer(self, caller: Caller, tree: Tree, repair: Repair, patch: Patch) -> FixEvidence:
        check, causes = self.patch_check, repair_words.reasons(patch)
        fix = await check.offer(caller, tree, patch.files, patch.after)
        if repair.outcome == "verified":
            only_warned = not repair.before.result.exit
            return fix.model_copy(
                update={"verified": True, "causes": causes, "only_warned": only_warned}
            )
        if repair.outcome == "unfixed":
            failed = {"offered": False, "diff": "", "in_words": "", "remarks": []}
            return fix.model_copy(
                update=failed | {"causes": causes, "withheld_because": fixes.STILL_FAILS}
            )
        return fix.model_copy(
            update={
                "causes": causes,
                "withheld_because": fixes.IN_DOUBT,
                "effects": await check.effects(caller, tree, patch.files),
                "choice": (repair.patches.index(patch) + 1) * (len(repair.patches) > 1),
            }
        )


def found_by_rules(history: History) -> list[Evidence]:
    """This turn's."""
    steps = history.steps(this_turn=True)
    return history.evidence_of([step for step in steps if step.event.tool == STEP])


def is_the_rules_own(history: History, tree: Tree) -> bool:
    """Whether they made that version in this turn, so that no model has edited it since."""
    made = None
    for record in history.in_turn(WorktreeAdded, StepTaken):
        if isinstance(record.event, WorktreeAdded):
            made = record.body.get("folder")
        elif isinstance(record.event, StepTaken) and record.event.tool == STEP:
            return made == tree.folder
    return False
