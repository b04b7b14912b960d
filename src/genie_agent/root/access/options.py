"""The options of a thread's own configuration, read with the rights that the thread has."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from genie_agent.core.options import Lookup, OptionPath
from genie_agent.root.access.caller import Caller
from genie_agent.root.access.evaluations import Evaluations, clues_of, tell_of_wait
from genie_agent.root.access.outside import is_confined
from genie_agent.root.evaluation.query import Asker
from genie_agent.root.worktrees.trees import Tree
from genie_agent.wire.post import EvalEvidence


@dataclass(frozen=True)
class OwnOptions:
    evaluations: Evaluations

    async def look_up(
        self,
        caller: Caller,
        tree: Tree,
        evidence: EvalEvidence,
        paths: Sequence[OptionPath],
        *,
        advice: bool = False,
    ) -> list[Lookup]:
        """Raises Refused or ToolError."""
        history, evaluations = caller.history, self.evaluations
        check_rights = partial(evaluations.require_jail_or_trust, caller)
        # A model's edit could put the thread's text into an address.
        may_fetch = not (tree.changed and is_confined(history))
        waiting = partial(tell_of_wait, history)
        asker = Asker(history.sender, await clues_of(history), check_rights, may_fetch, waiting)
        check_rights()
        top = evaluations.store.path(history.thread_id, tree)
        declarations = evaluations.evaluator.declarations
        return await declarations.look_up(tree, top, evidence, paths, asker, advice=advice)


def subject_of(caller: Caller) -> tuple[Tree, EvalEvidence] | None:
    """The latest evaluation of the asker's own files that root made."""
    trees = caller.trees()
    for step in reversed(caller.history.steps()):
        if step.event.by_root and step.event.tool == "eval":
            for item in step.body["evidence"]:
                if item["type"] == "eval" and item["flake"] in trees:
                    return trees[item["flake"]], EvalEvidence(**item)
    return None
