"""Fetches what a message in a room refers to: the conversation before it, and attachments."""

import base64
import codecs
import contextlib
import io
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from genie_agent.config.values import GIB, MIB
from genie_agent.core.linear import run_linear
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable
from genie_agent.readers.runner import Bounds
from genie_agent.root import inbound, notices, outbound, shared_files
from genie_agent.root.history import History
from genie_agent.root.incoming import Incoming, Place
from genie_agent.root.ledger import events
from genie_agent.root.parts import Parts
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import ChatMessage, Download, Downloaded, ReadRoom, RoomLines

_SUFFIXES = (".nix", ".log", ".txt", ".lock")
_ATTACHMENTS_PER_THREAD = 32


def as_incoming(line: ChatMessage, thread: str, place: Place) -> Incoming:
    extras: dict[str, Any] = {"attachment": line.attachment.name} if line.attachment else {}
    return Incoming(f"matrix:{line.event}", thread, line.sender, line.text, place, extras=extras)


async def earlier_lines(parts: Parts, history: History, message: events.Body) -> list[Incoming]:
    """Without them the question is still worth answering, so a failure leaves them out."""
    thread = history.thread
    lines: dict[str, ChatMessage] = {}
    room, most = thread.room or "", parts.config.limits.context_lines
    for what in ("event", "thread"):
        if event := message.get("refers_to", {}).get(what):
            with contextlib.suppress(Refused):
                request = ReadRoom(
                    room=room, reader=history.sender, what=what, event=event, limit=most
                )
                lines |= {
                    line.event: line for line in (await parts.rooms.ask(request, RoomLines)).lines
                }
    # Whatever came after the message arrives by itself, perhaps as a question.
    own = parts.ledger.at(history.turn or 0, events.Arrival).event.room_event
    order = list(lines)
    before = order[: order.index(own)] if own in order else order
    where = (room, thread.room_entry, thread.anchor or "")
    found = [as_incoming(lines[id], thread.id, Place(*where, id, lines[id].edit)) for id in before]
    return [replace(each, text=await inbound.stored_text(parts, each.text)) for each in found]


async def fetch_attachments(parts: Parts, history: History) -> str | None:
    """Stores the files of messages just admitted. Returns why the turn's own is unusable."""
    ledger, thread, problem = parts.ledger, history.thread, None
    if thread.channel != "matrix":
        return None
    began = history.began()
    have = {
        f.turn for f in ledger.read(thread.id, events.FileShared) if f.event.attached and f.body
    }
    for admitted in ledger.read(thread.id, events.MessageAdmitted, after=began):
        message = ledger.at(admitted.turn or 0, events.MessageReceived)
        welcome = shared_files.are_welcome(parts, history, message)
        name = message.body.get("attachment")
        if not (name and welcome and admitted.body) or message.position in have:
            continue
        try:
            if len(have) >= _ATTACHMENTS_PER_THREAD:
                raise Refused(
                    "many", f"I take {_ATTACHMENTS_PER_THREAD} files in a thread at most."
                )
            file = await _download(parts, thread.room or "", message.event.room_event or "", name)
            stored = await _redacted(parts, file["text"], history.sender)
        except Refused as refusal:
            problem = str(refusal) if message.position == history.turn else problem
            continue
        with ledger.transaction():
            history.record(
                events.FileShared(attached=True), file | {"text": stored}, turn=message.position
            )
            if stored != file["text"]:
                outbound.record(history, notices.REVOKE, ends_turn=False)
        have.add(message.position)
    return problem


async def _redacted(parts: Parts, text: str, sender: str) -> str:
    """In a child, since a file of nothing but secrets takes seventy times its size."""
    bounds = Bounds(seconds=30, memory=GIB, output=16 * MIB)
    arguments = (Redactor.redact_file, parts.redactor, text.encode())
    data = await parts.readers.run(
        *arguments, doing="Reading that file", sender=sender, bounds=bounds
    )
    # The pass that the ledger would otherwise make on the loop.
    return await run_linear(len(data), partial(parts.redactor.redact, data.decode()))


async def _download(parts: Parts, room: str, event: str, name: str) -> dict[str, Any]:
    """Raises Refused with fixed words for the asker."""
    path = PurePosixPath(printable(name).replace("\\", "/"))
    if path.suffix.lower() not in _SUFFIXES:
        raise Refused("type", f"I can read attachments that end in {', '.join(_SUFFIXES)}.")
    most = parts.config.limits.attachment_size
    try:
        sent = await parts.rooms.ask(Download(room=room, event=event, size_max=most), Downloaded)
    except Refused as refusal:
        too_large = f"That file is over {most:,} bytes (`limits.attachment_size`)."
        words = too_large if refusal.code == "too_large" else "I could not download that file."
        raise Refused(refusal.code, words) from None
    data = base64.b64decode(sent.base64)
    if b"\0" in data:
        raise Refused("type", "That file is binary or UTF-16. Please send it as UTF-8 text.")
    name = " ".join(path.stem.split())[-50:] + path.suffix.lower()
    name = name.lower() if name.lower() in ("flake.nix", "flake.lock") else name
    # In a captured build, a lone carriage return is all that parts the progress lines.
    newline = "" if name.endswith((".nix", ".lock")) else None
    file = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace", newline=newline)
    return {"name": name, "text": file.read(), "had_bom": data.startswith(codecs.BOM_UTF8)}
