"""The worktree of what people pasted and attached. The ledger holds the files; this is a copy."""

import asyncio
import base64

from genie_agent.core.trust import TRUSTED
from genie_agent.root.history import History
from genie_agent.root.ledger.events import FileShared, MessageReceived, Record, WorktreeAdded
from genie_agent.root.parts import Parts
from genie_agent.wire.files import File, Snapshot

TREE_NAME = "shared"


async def bring_up_to_date(parts: Parts, history: History) -> dict[str, bool]:
    """Returns the files that are new in this turn, and whether each was attached."""
    shared, began = _shared(history), history.began()
    new = {file.body["name"]: file.event.attached for file in shared if file.position > began}
    if shared and (new or TREE_NAME not in history.trees()):
        texts = {file.body["name"]: file.body["text"].encode() for file in shared}
        files = [File(path=name, base64=base64.b64encode(texts[name]).decode()) for name in texts]
        snapshot = Snapshot(name=TREE_NAME, files=files)
        tree = await asyncio.to_thread(parts.trees.unpack, history.thread_id, snapshot)
        history.record(WorktreeAdded(), vars(tree))
    return new


def are_welcome(parts: Parts, history: History, message: Record[MessageReceived]) -> bool:
    """A bystander's files must not replace the asker's, unless the question points at them."""
    thread, profile = history.thread, parts.config.profile(message.event.sender)
    pointed_at = message.event.room_event == history.arrival.body.get("refers_to", {}).get("event")
    own = thread.asker in profile.ids or profile.tier == TRUSTED
    return own or pointed_at or not message.event.aside


def has_flake(history: History) -> bool:
    return any(file.body["name"] == "flake.nix" for file in _shared(history))


def _shared(history: History) -> list[Record[FileShared]]:
    """In the order of their messages, so that editing an old one does not undo a newer file."""
    files = [file for file in history.ledger.read(history.thread_id, FileShared) if file.body]
    return sorted(files, key=lambda file: file.turn or 0)
