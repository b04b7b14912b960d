"""End-to-end encryption. Its sessions cost 11 MiB, so they load when something needs them."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from genie_agent.matrix.api import Homeserver, Json, MatrixError
from genie_agent.matrix.crashes import Crashes
from genie_agent.matrix.device import FOREIGN_KEYS, forget_device, write_device
from genie_agent.matrix.events import ENCRYPTED
from genie_agent.matrix.identity import Identity
from genie_agent.matrix.state import digest
from genie_agent.wire.envelope import Refused

if TYPE_CHECKING:
    from genie_agent.matrix.sessions import Sessions

log = structlog.get_logger()


class Encryption:
    def __init__(self, server: Homeserver, folder: Path, user: str, crashes: Crashes) -> None:
        self._server = server
        self._crashes = crashes
        self._folder = folder
        self._user = user
        # None if the device has keys that were made elsewhere.
        self._identity: Identity | None = None
        self._loaded: Sessions | None = None

    async def start(self, device: str) -> None:
        published = await self._server.published_fingerprint(self._user, device)
        identity = self._identity or Identity(self._server, self._folder, self._user, device)
        # Clients refuse a device whose keys change, so replacing them would mend nothing.
        if published not in (None, identity.device.fingerprint):
            log.error(FOREIGN_KEYS)
            return
        self._identity = identity
        write_device(self._folder, identity.device)
        if published is None:
            await identity.publish()

    def close(self) -> None:
        if self._loaded:
            self._loaded.close()

    def discard(self) -> None:
        """The homeserver has ended the device, whose keys must then not be used again."""
        forget_device(self._folder)
        if self._identity:
            self._identity.erase()

    async def absorb(self, batch: Json) -> None:
        """Takes the keys and device changes in a sync, and replaces the keys that were used."""
        lists = batch.get("device_lists", {})
        self.forget_devices([*lists.get("changed", ()), *lists.get("left", ())])
        if not self._identity:
            return
        for event in batch.get("to_device", {}).get("events", ()):
            if event.get("type") == ENCRYPTED:
                sessions = self._sessions()
                self._crashes.reading(digest(ascii(event)), partial(sessions.take_key, event))
                await sessions.make_room()
        try:
            await self._identity.replenish(batch)
            if self._loaded:
                await self._loaded.mend()
        except MatrixError as error:
            log.warning("key upkeep failed", error=str(error))

    def forget_devices(self, users: Collection[str]) -> None:
        if self._loaded:
            self._loaded.forget_devices(users)

    def decrypt(self, room: str, event: Json) -> Json | None:
        """The event in the clear, or None if it cannot be decrypted."""
        if event.get("type") != ENCRYPTED or not event.get("content"):
            return event
        if not self._identity:
            return None
        decrypt = partial(self._sessions().decrypt, room, event)
        return self._crashes.reading(event["event_id"], decrypt)

    def has_key(self, room: str, session: str) -> bool:
        return bool(self._identity and self._sessions().has_key(room, session))

    async def can_write_to(self, user: str) -> bool:
        return bool(self._identity and await self._sessions().devices([user]))

    async def encrypt(
        self, room: str, members: Collection[str], rules: Json, content: Json
    ) -> Json:
        return await self._sessions().encrypt(room, list(members), rules, content)

    def _sessions(self) -> "Sessions":
        if not self._identity:
            raise Refused("retry", FOREIGN_KEYS)
        if not self._loaded:
            from genie_agent.matrix.sessions import Sessions

            self._loaded = Sessions(self._server, self._identity)
        return self._loaded


def decrypt_file(data: bytes, described: Json) -> bytes:
    from genie_agent.matrix import sessions

    return sessions.decrypt_file(data, described)
