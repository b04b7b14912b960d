"""What an expert is sent. Root builds it from its own record; no model writes any of its frame."""

import asyncio
import base64
import hashlib
import json
from dataclasses import dataclass

import structlog

from genie_agent.config.values import MIB
from genie_agent.core.errors import Refused
from genie_agent.core.text import code_block, code_span, without_middle
from genie_agent.core.trust import TRUSTED
from genie_agent.readers.files import pick
from genie_agent.readers.runner import Bounds
from genie_agent.root.access.caller import Caller
from genie_agent.root.access.files import Files
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.events.waits import PieceScreened
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts.guard import Guard
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.root.worktrees.browse import BadPath
from genie_agent.root.worktrees.trees import Tree
from genie_agent.wire.expert import Edit
from genie_agent.wire.files import File
from genie_agent.wire.results import Allow

log = structlog.get_logger()

_FILES = 64
_REASONS = {
    "asked": "The asker wants the expert's review.",
    "forced": "Tier 1 says that this is beyond it.",
    "tool": "Tier 1 asks for the expert.",
    "confidence": "Tier 1 is not sure of its answer.",
    "unverified": "Tier 1's answer did not pass an independent check.",
    "no_answer": "Tier 1 could not answer.",
}


@dataclass(frozen=True)
class Package:
    text: str
    tree: Tree | None
    files: list[File] | None
    # What no guard has seen yet.
    pieces: list[str]


@dataclass(frozen=True)
class Packages:
    settings: Settings
    files: Files
    guard: Guard

    async def build(self, caller: Caller, escalated: Record[events.Escalated]) -> Package:
        """The whole thread up to the draft, since the expert may have lost its conversation."""
        history, size = caller.history, self.settings.config.experts.package_size
        spoken = history.ledger.read(history.thread_id, events.MessageAdmitted, events.Posted)
        steps = [step for step in history.steps() if _may_send(caller, step.position)]
        records = sorted([*spoken, *steps], key=lambda record: -record.position)
        sections: list[str] = []
        pieces: list[str] = []
        room = size // 2
        for record in records:
            if record.position <= escalated.event.draft and (text := _describe(record)):
                text = without_middle(text, size // 4)
                if (room := room - len(text.encode())) < 0:
                    break
                sections.insert(0, text)
                pieces += [text] if getattr(record.event, "screened", True) is False else []
        tree = self.sendable_tree(caller)
        files = await self._pick_files(caller, tree, "".join(sections), size // 2) if tree else {}
        pieces += [f"{name}\n\n{text}" for name, text in files.items()]
        closing = (
            _REASONS[escalated.event.reason] + " Review the last question, and answer the asker."
        )
        if tree:
            closing += (
                f" Your worktree holds {len(files)} of the asker's files; `eval` sees them all."
            )
        sent = [
            File(path=name, base64=base64.b64encode(text.encode()).decode())
            for name, text in files.items()
        ]
        return Package("\n\n".join([*sections, f"## Your task\n\n{closing}"]), tree, sent, pieces)

    def sendable_tree(self, caller: Caller) -> Tree | None:
        added = caller.history.ledger.read(caller.history.thread_id, events.WorktreeAdded)
        tree = self.files.tree(caller, "") if caller.history.trees() else None
        made_at = (
            each.position for each in added if tree and each.body.get("folder") == tree.folder
        )
        return tree if any(_may_send(caller, position) for position in made_at) else None

    async def _pick_files(
        self, caller: Caller, tree: Tree, transcript: str, room: int
    ) -> dict[str, str]:
        """Few, since each costs a guard call. Without them, the expert can still evaluate."""
        history = caller.history
        top = self.files.store.path(history.thread_id, tree)
        try:
            return await self.files.readers.run(
                pick,
                *(top, self.files.redactor, transcript, tree.changed, _FILES, room),
                doing="Picking files",
                sender=history.sender,
                bounds=Bounds(seconds=30, output=8 * room + MIB),  # JSON may spell a byte in six.
            )
        except Refused as refusal:
            log.warning("no files for the expert", cause=str(refusal))
            return {}

    async def with_edits(self, caller: Caller, edits: list[Edit]) -> Tree | None:
        """None if there is no worktree that this expert may see, or the edits do not fit it."""
        tree = self.sendable_tree(caller)
        if tree is None or not edits:
            return tree
        files = {edit.path: edit.text for edit in edits}
        try:
            return await asyncio.to_thread(
                self.files.store.edited, caller.history.thread_id, tree, files
            )
        except BadPath:
            return None

    async def all_allowed(self, history: History, pieces: list[str]) -> bool:
        """Screens each piece by itself, and never twice.

        Raises GuardUnavailable. A piece that would need cleaning counts as refused.
        """
        earlier = history.ledger.read(history.thread_id, PieceScreened)
        verdicts = {each.event.digest: each.event.allowed for each in earlier}
        by_digest = {hashlib.sha256(piece.encode()).hexdigest(): piece for piece in pieces}
        # A verdict's deadline includes its queueing, so ask only what the guard can take.
        slots = asyncio.Semaphore(
            self.settings.config.guard.model.max_concurrent
            if self.settings.config.guard.model
            else 1
        )

        async def screen(digest: str) -> None:
            async with slots:
                verdict = await self.guard.screen_in(by_digest[digest], "web", history.sender)
            verdicts[digest] = isinstance(verdict, Allow)
            history.record(PieceScreened(digest, verdicts[digest]))

        calls = [
            asyncio.create_task(screen(digest)) for digest in by_digest.keys() - verdicts.keys()
        ]
        try:
            await asyncio.gather(*calls)
        finally:
            for call in calls:
                call.cancel()
        return all(verdicts[digest] for digest in by_digest)


def _may_send(caller: Caller, position: int) -> bool:
    """After `!trust`, a fallen thread is trusted again while its expert stays public."""
    history = caller.history
    if caller.tier == TRUSTED or not history.thread.trusted:
        return True
    used = history.ledger.read(
        history.thread_id, events.ControlUsed, after=history.thread.fell_at or 0
    )
    return all(position < each.position for each in used if each.event.control == "trust")


def _describe(record: Record[Event]) -> str:
    body = record.body
    match record.event if body else None:
        case events.MessageAdmitted(sender=sender, aside=aside):
            heading = "Said in the room by" if aside else "Question from"
            return f"## {heading} {code_span(sender)}\n\n{code_block(body['text'])}"
        case events.Posted(kind="answer" | "expert_review" as kind):
            heading = "Tier 1's answer" if kind == "answer" else "An expert's review"
            posted = f"{body['body']}\n\n{body['summary']}"
            return f"## {heading}, as posted\n\n{code_block(posted)}"
        case events.StepTaken(tool=tool, screened=screened) if (
            tool not in TOOLS or TOOLS[tool].shown_to_experts
        ):
            # The web guard saw the result, but not what the model asked for.
            call = "" if screened else f"{json.dumps(body['arguments'], ensure_ascii=False)}\n\n"
            return f"## Tool {code_span(tool)}\n\n{code_block(call + body['result'])}"
    return ""
