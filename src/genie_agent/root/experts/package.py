"""What an expert is sent. Root builds it from its own record; no model writes any of its frame."""

import base64
import json
from dataclasses import dataclass

import structlog

from genie_agent.config.values import MIB
from genie_agent.core.errors import Refused
from genie_agent.core.text import code_block, code_span, without_middle
from genie_agent.core.trust import TRUSTED
from genie_agent.readers.files import pick
from genie_agent.readers.runner import Bounds
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.toolkit import ToolContext
from genie_agent.root.trees import Tree
from genie_agent.wire.files import File

log = structlog.get_logger()

_FILES = 64
# Notes may be of a trusted bank, and the expert can recall for itself. A reply was never posted.
_LEFT_OUT = ("recall", "reply", "escalate", "propose")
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


async def build(context: ToolContext, escalated: Record[events.Escalated]) -> Package:
    """The whole thread up to the draft, since the expert may have lost its conversation."""
    history, size = context.history, context.parts.config.experts.package_size
    spoken = history.ledger.read(history.thread_id, events.MessageAdmitted, events.Posted)
    steps = [step for step in history.steps() if _may_send(context, step.position)]
    records = sorted([*spoken, *steps], key=lambda record: -record.position)
    parts: list[str] = []
    pieces: list[str] = []
    room = size // 2
    for record in records:
        if record.position <= escalated.event.draft and (text := _describe(record)):
            text = without_middle(text, size // 4)
            if (room := room - len(text.encode())) < 0:
                break
            parts.insert(0, text)
            pieces += [text] if getattr(record.event, "screened", True) is False else []
    tree = sendable_tree(context)
    files = await _pick_files(context, tree, "".join(parts), size // 2) if tree else {}
    pieces += [f"{name}\n\n{text}" for name, text in files.items()]
    closing = _REASONS[escalated.event.reason] + " Review the last question, and answer the asker."
    if tree:
        closing += f" Your worktree holds {len(files)} of the asker's files; `eval` sees them all."
    sent = [
        File(path=name, base64=base64.b64encode(text.encode()).decode())
        for name, text in files.items()
    ]
    return Package("\n\n".join([*parts, f"## Your task\n\n{closing}"]), tree, sent, pieces)


def sendable_tree(context: ToolContext) -> Tree | None:
    added = context.parts.ledger.read(context.history.thread_id, events.WorktreeAdded)
    tree = context.tree("") if context.history.trees() else None
    made_at = (each.position for each in added if tree and each.body.get("folder") == tree.folder)
    return tree if any(_may_send(context, position) for position in made_at) else None


def _may_send(context: ToolContext, position: int) -> bool:
    """After `!trust`, a fallen thread is trusted again while its expert stays public."""
    history = context.history
    if context.tier == TRUSTED or not history.thread.trusted:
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
        case events.StepTaken(tool=tool, screened=screened) if tool not in _LEFT_OUT:
            # The web guard saw the result, but not what the model asked for.
            call = "" if screened else f"{json.dumps(body['arguments'], ensure_ascii=False)}\n\n"
            return f"## Tool {code_span(tool)}\n\n{code_block(call + body['result'])}"
    return ""


async def _pick_files(
    context: ToolContext, tree: Tree, transcript: str, room: int
) -> dict[str, str]:
    """Few, since each costs a guard call. Without them, the expert can still evaluate."""
    parts, history = context.parts, context.history
    top = parts.trees.path(history.thread_id, tree)
    try:
        return await parts.readers.run(
            pick,
            *(top, parts.redactor, transcript, tree.changed, _FILES, room),
            doing="Picking files",
            sender=history.sender,
            bounds=Bounds(seconds=30, output=8 * room + MIB),  # JSON may spell a byte in six.
        )
    except Refused as refusal:
        log.warning("no files for the expert", cause=str(refusal))
        return {}
