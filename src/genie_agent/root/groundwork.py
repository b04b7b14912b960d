"""Evidence first: what root finds out before tier 1 is called, so that it starts from facts."""

from dataclasses import replace
from functools import partial
from typing import Any

from genie_agent.core import flake_ref
from genie_agent.core.linear import run_linear
from genie_agent.root import shared_files, staffing
from genie_agent.root.evidence import describe_note, name_note
from genie_agent.root.ledger.events import Body, Record, StepTaken, WorktreeAdded
from genie_agent.root.steps import carry_out, record_step
from genie_agent.root.toolkit import Outcome, ToolContext
from genie_agent.wire.post import EvalEvidence, NoteEvidence

_FILES_READ = 2
_LOG_LINES = 60


async def gather_evidence(context: ToolContext, message: Body) -> None:
    history, pasted = context.history, {"tree": shared_files.TREE_NAME}
    new_files = await shared_files.bring_up_to_date(context.parts, history, await context.clues())
    clues = [history.question()]
    for name in [name for name, attached in new_files.items() if attached][-_FILES_READ:]:
        is_nix = name.endswith(".nix")
        where = pasted | {"path": name, "first_line": 1 if is_nix else -_LOG_LINES}
        read = await _step(context, "read", where)
        clues += [] if is_nix else [read.body["result"]]
    shares_code = any(name.endswith((".nix", ".lock")) for name in new_files)
    named = await _named_repository(context, message)
    if "tree" in message:
        target = {"tree": message["tree"]["name"], "attribute": message["attribute"]}
        await _step(context, "eval", target)
    elif named and ("repository" in message or "flake.nix" not in new_files):
        repository = flake_ref.parse(named)
        target = {"tree": repository.name, "attribute": repository.attribute}
        if not (await _step(context, "clone", {"url": named})).event.failed:
            await _step(context, "eval", target)
        elif shares_code:
            await _step(context, "eval", pasted)
    elif shares_code:
        await _step(context, "eval", pasted)
    await _note_size(context)
    found = history.evidence(this_turn=True)
    clues += [item.result.stderr_tail for item in found if isinstance(item, EvalEvidence)][:1]
    await _recall(context, clues)


async def _recall(context: ToolContext, clues: list[str]) -> None:
    """A follow-up gets no note twice, and without a new clue only the best one in full.

    The rest are named, so they take little of the context, and little time to read.
    """
    earlier = [step for step in context.history.steps() if step.event.tool == "recall"]
    if any(step.turn == context.history.turn for step in earlier):
        return
    outcome = await carry_out(context, "recall", {"query": "\n".join(clues)}, by_root=True)
    notes = [item for item in outcome.evidence if isinstance(item, NoteEvidence)]
    if earlier and notes and not context.parts.model.weak:  # That one cannot call `recall`.
        given = "".join(step.body["result"] for step in earlier)
        new = [note for note in notes[: None if clues[1:] else 1] if note.text not in given]
        described = (describe_note(note) if note in new else name_note(note) for note in notes)
        outcome = replace(outcome, text="\n\n".join(described))
    record_step(context, "recall", {}, outcome, by_root=True)


async def _note_size(context: ToolContext) -> None:
    """The lead cannot see how much there is to read, and needs to know before it would split."""
    history = context.history
    if staffing.may_split(context) and history.in_turn(WorktreeAdded):
        size = sum((await staffing.measure(context, ["."], "*.nix")).values())
        noted = any(step.event.tool == "size" for step in history.steps(this_turn=True))
        if size > context.parts.model.model.context_tokens and not noted:
            words = f"The Nix files have about {size:,} tokens, which is more than your context."
            record_step(context, "size", {}, Outcome(words), by_root=True)


async def _named_repository(context: ToolContext, message: Body) -> str | None:
    question, own_forges = context.history.question(), context.parts.config.net.allow
    find = partial(flake_ref.named_in, question, own_forges)
    return message.get("repository") or await run_linear(len(question), find)


async def _step(context: ToolContext, tool: str, arguments: dict[str, Any]) -> Record[StepTaken]:
    """Takes a step, unless the turn took it before a restart."""
    for step in context.history.steps(this_turn=True):
        if step.event.by_root and (step.event.tool, step.body["arguments"]) == (tool, arguments):
            return step
    outcome = await carry_out(context, tool, arguments, by_root=True)
    record_step(context, tool, arguments, outcome, by_root=True)
    return context.history.steps(this_turn=True)[-1]
