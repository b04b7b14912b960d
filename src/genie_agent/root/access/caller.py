"""Who calls a tool, and what comes of a call."""

from dataclasses import dataclass, field, replace

from genie_agent.config.budget import Skill
from genie_agent.core.trust import TRUSTED, Tier, lowest
from genie_agent.root.ledger.events import WorktreeAdded
from genie_agent.root.ledger.history import History
from genie_agent.root.worktrees.trees import Tree
from genie_agent.wire.post import Evidence, Post
from genie_agent.wire.results import Draft


class ToolError(Exception):
    """The call cannot be carried out. The message is worded for the model."""


@dataclass(frozen=True)
class SubAgent:
    """A piece of the lead's work that has an agent of its own."""

    id: int
    name: str
    skill_name: str
    skill: Skill
    task: str


@dataclass(frozen=True)
class Outcome:
    text: str
    evidence: list[Evidence] = field(default_factory=list)
    # A draft ends tier 1's work.
    draft: Draft | None = None
    # Fixed words that end an approved action's turn, with no need for tier 1.
    notice: Post | None = None
    screened: bool = False
    # The call was refused, or could not be carried out.
    failed: bool = False
    # To be run before the lead goes on.
    sub_agents: list[SubAgent] = field(default_factory=list)


@dataclass(frozen=True)
class Caller:
    """Root binds it to one thread. No argument can lead to another."""

    history: History
    # An expert acts with no more trust than its own tier, on no files but those that it was sent.
    ceiling: Tier = TRUSTED
    only_trees: dict[str, Tree] | None = None
    sub_agent: SubAgent | None = None
    # What an expert's own calls have shown, which is no part of the thread.
    own_evidence: list[Evidence] = field(default_factory=list)

    @property
    def tier(self) -> Tier:
        return lowest(self.history.thread.tier, self.ceiling)

    def keep_clone(self, tree: Tree) -> Tree:
        """An expert's stays its own, or it would take the place of the asker's files."""
        if self.only_trees is None:
            self.history.record(WorktreeAdded(), vars(tree))
        else:
            tree = replace(tree, name=f"cloned/{tree.name}")
            self.only_trees[tree.name] = tree
        return tree

    def trees(self) -> dict[str, Tree]:
        return self.history.trees() if self.only_trees is None else self.only_trees
