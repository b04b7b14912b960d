"""Stores the files that people attach to their messages."""

import codecs
import io
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import structlog

from genie_agent.config.values import GIB, MIB
from genie_agent.core.linear import run_linear
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable
from genie_agent.readers import screenshots
from genie_agent.readers.runner import Bounds, Program, Readers
from genie_agent.root.intake import shared_files
from genie_agent.root.intake.channel import Channels
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Record
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.settings import Settings
from genie_agent.root.posts import notices, outbound
from genie_agent.sandbox.system import require_program
from genie_agent.wire.envelope import Refused

log = structlog.get_logger()

_SUFFIXES = (".nix", ".log", ".txt", ".lock")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# Tesseract curls some, and then neither Nix nor the redactor would know a string.
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_IMAGE_SIZE = 4 * MIB
_ATTACHMENTS_PER_THREAD = 32
_READ_BY_MACHINE = "(Read from a screenshot by a program, which may have mistaken some characters.)"


@dataclass(frozen=True)
class Attachments:
    settings: Settings
    channels: Channels
    redactor: Redactor
    readers: Readers

    async def fetch(self, history: History) -> str | None:
        """Stores the files of messages just admitted. Returns why, if nothing is left to answer."""
        ledger, thread, problems = history.ledger, history.thread, []
        have = {
            f.turn for f in ledger.read(thread.id, events.FileShared) if f.event.attached and f.body
        }
        own = {piece.position for piece in history.pieces()}
        for admitted in ledger.read(thread.id, events.MessageAdmitted, after=history.began()):
            message = ledger.at(admitted.turn or 0, events.MessageReceived)
            is_own = message.position in own
            welcome = is_own or shared_files.are_welcome(self.settings.config, history, message)
            is_new = "attachment" in message.body and message.position not in have
            if not (is_new and welcome and admitted.body):
                continue
            try:
                if len(have) >= _ATTACHMENTS_PER_THREAD:
                    raise Refused(
                        "many", f"I take {_ATTACHMENTS_PER_THREAD} files in a thread at most."
                    )
                await self._store(history, message)
                have.add(message.position)
            except Refused as refusal:
                problems += [str(refusal)] if is_own or message.body.get("is_image") else []
        words = " ".join(dict.fromkeys(problems))
        if words and not (history.question() or own & have):
            return words
        if words and all(x.body.get("body") != words for x in history.in_turn(events.Posted)):
            outbound.record(history, notices.plain(words), ends_turn=False)
        return None

    async def _store(self, history: History, message: Record[events.MessageReceived]) -> None:
        """Raises Refused with fixed words for the asker."""
        path = PurePosixPath(printable(message.body["attachment"]).replace("\\", "/"))
        event = message.event.room_event or ""
        if message.body.get("is_image") or path.suffix.lower() in _IMAGE_SUFFIXES:
            text = await self._read_screenshot(history, event)
            file: dict[str, Any] = {"name": f"screenshot-{message.position}.txt", "text": text}
        else:
            file = await self._download(history, event, path)
        stored = await self._redacted(file["text"], history.sender)
        with history.ledger.transaction():
            shared = events.FileShared(attached=True)
            history.record(shared, file | {"text": stored}, turn=message.position)
            if stored != file["text"]:
                outbound.record(history, notices.REVOKE, ends_turn=False)

    async def _read_screenshot(self, history: History, event: str) -> str:
        text = ""
        try:
            folder = await screenshots.language_folder(require_program("tesseract"))
            channel = self.channels[history.thread.channel]
            if screenshots.is_image(image := await channel.download(history, event, _IMAGE_SIZE)):
                found = await self.readers.run(
                    *(screenshots.read, Program("tesseract"), folder / "eng.traineddata", image),
                    doing="Reading a screenshot",
                    sender=history.sender,
                    bounds=Bounds(seconds=20, memory=GIB, output=MIB),
                )
                text = printable(found.decode(errors="replace")).translate(_QUOTES).strip()
        except Refused as refusal:
            log.info("screenshot not read", cause=str(refusal))
        if not text:
            raise Refused("unreadable", "I cannot read that picture. Please paste its text.")
        return f"{text}\n{_READ_BY_MACHINE}\n"

    async def _redacted(self, text: str, sender: str) -> str:
        """In a child, since a file of nothing but secrets takes seventy times its size."""
        bounds = Bounds(seconds=30, memory=GIB, output=16 * MIB)
        arguments = (Redactor.redact_file, self.redactor, text.encode())
        data = await self.readers.run(
            *arguments, doing="Reading that file", sender=sender, bounds=bounds
        )
        # The pass that the ledger would otherwise make on the loop.
        return await run_linear(len(data), partial(self.redactor.redact, data.decode()))

    async def _download(self, history: History, event: str, path: PurePosixPath) -> dict[str, Any]:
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
