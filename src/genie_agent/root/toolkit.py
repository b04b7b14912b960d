"""What a tool is, and what it may use. Each tool is one file in `tools/`."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

from pydantic import BaseModel

from genie_agent.config.budget import Skill
from genie_agent.config.community import Room
from genie_agent.core import diff, rules
from genie_agent.core.clues import Clues, read_clues
from genie_agent.core.stand_ins import holds_stand_in
from genie_agent.core.trust import TRUSTED, Tier, lowest
from genie_agent.llm.schema import compact_schema
from genie_agent.root import notices, outbound
from genie_agent.root.browse import Browser
from genie_agent.root.evaluation.query import Asker, Query
from genie_agent.root.guard import GuardUnavailable
from genie_agent.root.history import History
from genie_agent.root.ledger.events import MessageAdmitted, Posted, Prompted, WorktreeAdded
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.parts import Parts
from genie_agent.root.spending import Account
from genie_agent.root.trees import Tree
from genie_agent.root.web.given import is_confined
from genie_agent.wire.files import Snapshot
from genie_agent.wire.post import EvalEvidence, Evidence, Post
from genie_agent.wire.results import Draft, Reject, Rewrite

Arguments = TypeVar("Arguments", bound=BaseModel)

# Root enforces these itself. They lengthen every prompt, and llama.cpp fails on a long maxLength.
_NOT_OFFERED = ("default", "maxLength", "minLength", "maxItems", "minItems", "pattern")
_FILE_SIZE = 256 * 1024
_FILES_CHANGED = 32
_MESSAGES_READ = 4
_WAITING = notices.plain("Other downloads or evaluations are ahead of yours. I will answer here.")


class ToolError(Exception):
    """The call cannot be carried out. The message is worded for the model."""


class NeedsApproval(Exception):
    pass


@dataclass(frozen=True)
class Part:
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
    parts: list[Part] = field(default_factory=list)


class InTree(BaseModel):
    tree: str = ""


@dataclass(frozen=True)
class ToolContext:
    """Root binds it to one thread. No argument can lead to another."""

    parts: Parts
    history: History
    # An expert acts with no more trust than its own tier, on no files but those that it was sent.
    ceiling: Tier = TRUSTED
    only_trees: dict[str, Tree] | None = None
    part: Part | None = None

    @property
    def account(self) -> Account:
        return Account(self.parts, self.history)

    @property
    def tier(self) -> Tier:
        return lowest(self.history.thread.tier, self.ceiling)

    def trees(self) -> dict[str, Tree]:
        return self.history.trees() if self.only_trees is None else self.only_trees

    def tree(self, name: str) -> Tree:
        trees = self.trees()
        if not trees:
            raise ToolError("This thread has no files. Ask for the code if you need it.")
        if name and name not in trees:
            raise ToolError(f"There is no such worktree. This thread has: {', '.join(trees)}.")
        return trees[name] if name else max(reversed(trees.values()), key=self._has_code)

    def _has_code(self, tree: Tree) -> bool:
        """A pasted log or a few lines do not take the place of a whole configuration."""
        top = self.parts.trees.path(self.history.thread_id, tree)
        return not tree.pasted or os.path.lexists(top / "flake.nix")

    async def empty_tree(self) -> Tree:
        empty = Snapshot(name="scratch", files=[])
        history = self.history
        return await self.parts.trees.receive(
            history.thread_id, empty, history.sender, self.parts.readers
        )

    def require_jail_or_trust(self, *, trusted: bool = False, approved: bool = False) -> None:
        """Call it after any wait, since it reads the tier as it is now."""
        facts = rules.Evaluation(trusted, approved, self.parts.sandbox.jailed, self.tier)
        verdict = self.history.decide(rules.EVALUATION, facts)
        if not verdict.allowed:
            raise NeedsApproval if verdict.effect == "pending" else ToolError(verdict.reason)

    async def clues(self) -> Clues:
        history = self.history
        admitted = history.ledger.read(history.thread_id, MessageAdmitted)
        said = [each.body["text"] for each in admitted if each.body and not each.event.aside]
        return await asyncio.to_thread(read_clues, reversed(said[-_MESSAGES_READ:]))

    def tell_of_wait(self) -> None:
        """Once in a turn, and only if someone is waiting for its answer."""
        history = self.history
        told = any(post.body.get("body") == _WAITING.body for post in history.in_turn(Posted))
        if not told and history.turn in history.ledger.views.pending(history.thread_id):
            with contextlib.suppress(CannotRecord, asyncio.CancelledError):
                if not isinstance(history.arrival.event, Prompted):
                    outbound.record(history, _WAITING, ends_turn=False)

    async def evaluate(self, tree: Tree, query: Query, *, approved: bool = False) -> EvalEvidence:
        def check_rights() -> None:
            self.require_jail_or_trust(trusted=query.trusted, approved=approved)

        # A model's code could put the thread's text into an address.
        is_models = bool(tree.changed or query.expression or query.apply)
        may_fetch = approved or not (is_models and is_confined(self.history))
        if query.trusted and not may_fetch:
            raise ToolError(
                "This thread has read outside text, so your own code may build nothing."
            )
        clues = await self.clues()
        asker = Asker(self.history.sender, clues, check_rights, may_fetch, self.tell_of_wait)
        check_rights()
        path = self.parts.trees.path(self.history.thread_id, tree)
        return await self.parts.evaluator.evaluate(tree, path, query, asker)

    def inputs(self, name: str) -> contextlib.AbstractContextManager[Mapping[str, Path]]:
        """The folders of that worktree's inputs, by the names that traces give them."""
        tree = self.tree(name).name if self.trees() else "scratch"
        evaluations = [e for e in self.history.evidence() if isinstance(e, EvalEvidence)]
        used = {n: digest for e in evaluations if e.flake == tree for n, digest in e.inputs.items()}
        return self.parts.evaluator.folders(used)

    async def patch(self, tree: Tree) -> str:
        changes = await asyncio.to_thread(self.parts.trees.changes, self.history.thread_id, tree)
        return await self.parts.readers.run(
            diff.unified, changes, doing="Comparing the files", sender=self.history.sender
        )

    async def write(self, name: str, path: str, text: str) -> Outcome:
        tree, path = self.tree(name), os.path.normpath(path)
        if len(text.encode()) > _FILE_SIZE or len({*tree.changed, path}) > _FILES_CHANGED:
            raise ToolError(
                f"A patch may change {_FILES_CHANGED} files of {_FILE_SIZE:,} bytes each."
            )
        store, thread = self.parts.trees, self.history.thread_id
        edited = await asyncio.to_thread(store.edited, thread, tree, {path: text})
        self.history.record(WorktreeAdded(), vars(edited))
        return Outcome(f"Wrote {path}.")

    def browser(self, name: str) -> Browser:
        path = self.parts.trees.path(self.history.thread_id, self.tree(name))
        return Browser(path, self.parts.redactor)

    @property
    def room(self) -> Room:
        """The settings of the thread's room."""
        matrix, entry = self.parts.config.matrix, self.history.thread.room_entry
        return (matrix.room.get(entry or "") if matrix else None) or Room()

    def check_outgoing(self, *arguments: str) -> None:
        """For arguments that reach the network. The redactor has been over them once already."""
        for argument in arguments:
            plain = unquote(argument)
            if holds_stand_in(plain.encode()) or self.parts.redactor.redact(plain) != plain:
                raise ToolError("That holds something like a credential, so it is not sent.")

    async def screened(self, text: str) -> Outcome:
        """Third parties' text, as the web guard lets tier 1 see it."""
        try:
            verdict = await self.parts.guard.screen_in(text, "web", self.history.sender)
        except GuardUnavailable:
            raise ToolError("The guard is unavailable, so the text is withheld.") from None
        if isinstance(verdict, Reject):
            raise ToolError("The guard refused that text.")
        return Outcome(
            verdict.cleaned_text if isinstance(verdict, Rewrite) else text, screened=True
        )


@dataclass(frozen=True)
class Tool(Generic[Arguments]):
    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[ToolContext, Arguments], Awaitable[Outcome]]
    # Shown to the asker while it runs.
    progress: str
    needs_jail: bool = False
    available: Callable[[ToolContext], bool] = lambda _context: True
    on_approval: Callable[[ToolContext, dict[str, Any]], Awaitable[Outcome]] | None = None

    @property
    def offer(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description}
        parameters = {"parameters": compact_schema(self.arguments, *_NOT_OFFERED)}
        return {"type": "function", "function": function | parameters}
