"""Stores the files that people attach to their messages."""

import codecs
import io
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from genie_agent.config.values import GIB, MIB
from genie_agent.core.linear import run_linear
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable
from genie_agent.readers.runner import Bounds, Readers
from genie_agent.root.intake import shared_files
from genie_agent.root.intake.channel import Channels
from genie_agent.root.ledger import events
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import notices, outbound
from genie_agent.wire.envelope import Refused

_SUFFIXES = (".nix", ".log", ".txt", ".lock")
_ATTACHMENTS_PER_THREAD = 32


@dataclass(frozen=True)
class Attachments:
    settings: Settings
    channels: Channels
    redactor: Redactor
    readers: Readers

    async def fetch(self, history: History) -> str | None:
        """Stores the files of messages just admitted. Returns why the turn's own is unusable."""
        ledger, thread, problem = history.ledger, history.thread, None
        began = history.began()
        have = {
            f.turn for f in ledger.read(thread.id, events.FileShared) if f.event.attached and f.body
        }
        for admitted in ledger.read(thread.id, events.MessageAdmitted, after=began):
            message = ledger.at(admitted.turn or 0, events.MessageReceived)
            welcome = shared_files.are_welcome(self.settings.config, history, message)
            name = message.body.get("attachment")
            if not (name and welcome and admitted.body) or message.position in have:
                continue
            try:
                if len(have) >= _ATTACHMENTS_PER_THREAD:
                    raise Refused(
                        "many", f"I take {_ATTACHMENTS_PER_THREAD} files in a thread at most."
                    )
                file = await self._download(history, message.event.room_event or "", name)
                stored = await self._redacted(file["text"], history.sender)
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

    async def _redacted(self, text: str, sender: str) -> str:
        """In a child, since a file of nothing but secrets takes seventy times its size."""
        bounds = Bounds(seconds=30, memory=GIB, output=16 * MIB)
        arguments = (Redactor.redact_file, self.redactor, text.encode())
        data = await self.readers.run(
            *arguments, doing="Reading that file", sender=sender, bounds=bounds
        )
        # The pass that the ledger would otherwise make on the loop.
        return await run_linear(len(data), partial(self.redactor.redact, data.decode()))

    async def _download(self, history: History, event: str, name: str) -> dict[str, Any]:
        """Raises Refused with fixed words for the asker."""
        path = PurePosixPath(printable(name).replace("\\", "/"))
        if path.suffix.lower() not in _SUFFIXES:
            raise Refused("type", f"I can read attachments that end in {', '.join(_SUFFIXES)}.")
        most = self.settings.config.limits.attachment_size
        try:
            data = await self.channels[history.thread.channel].download(history, event, most)
        except Refused as refusal:
            too_large = f"That file is over {most:,} bytes (`limits.attachment_size`)."
            words = too_large if refusal.code == "too_large" else "I could not download that file."
            raise Refused(refusal.code, words) from None
        if b"\0" in data:
            raise Refused("type", "That file is binary or UTF-16. Please send it as UTF-8 text.")
        name = " ".join(path.stem.split())[-50:] + path.suffix.lower()
        name = name.lower() if name.lower() in ("flake.nix", "flake.lock") else name
        # In a captured build, a lone carriage return is all that parts the progress lines.
        newline = "" if name.endswith((".nix", ".lock")) else None
        file = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace", newline=newline)
        return {"name": name, "text": file.read(), "had_bom": data.startswith(codecs.BOM_UTF8)}
