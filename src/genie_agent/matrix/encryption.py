"""The one adapter to matrix-nio: its Olm machine and key store, with plain JSON in and out."""

import asyncio
import logging
import math
import secrets
import time
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import nio  # type: ignore[import-untyped]
import nio.crypto  # type: ignore[import-untyped]
import nio.store  # type: ignore[import-untyped]
import structlog

from genie_agent.matrix.api import Homeserver, Json, MatrixError, path
from genie_agent.matrix.device import FOREIGN_KEYS, Device, write_device, write_private
from genie_agent.matrix.state import digest
from genie_agent.wire.envelope import Refused

log = structlog.get_logger()
# nio logs whole events, decrypted ones too.
logging.getLogger("nio").setLevel(logging.CRITICAL + 1)

ENCRYPTED = "m.room.encrypted"
# The server cannot check what is inside, so a deletion or state event found there is forged.
_MAY_BE_INSIDE = ("m.room.message", "m.reaction")
_ASK_AGAIN_S = 300
_FEDERATION_TIMEOUT_MS = 5000


class Encryption:
    def __init__(self, server: Homeserver, folder: Path, user: str) -> None:
        self._server = server
        self._folder = folder
        self._user = user
        self._olm: nio.crypto.Olm = None
        self.usable = False
        self._devices_known_until: dict[str, float] = {}
        self._recipients: dict[str, set[tuple[str, str]]] = {}
        self._sharing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def start(self, device: str) -> None:
        published = await self._server.published_fingerprint(self._user, device)
        self.close()
        name = f"keys-{digest(self._user, device)}.db"
        (self._folder / name).touch(0o600)
        store = nio.store.SqliteStore(self._user, device, self._folder, self._store_key(), name)
        self._olm = nio.crypto.Olm(self._user, device, store)
        fingerprint = self._olm.account.identity_keys["ed25519"]
        # Clients refuse a device whose keys change, so replacing them would mend nothing.
        self.usable = published in (None, fingerprint)
        if not self.usable:
            log.error(FOREIGN_KEYS)
            return
        write_device(self._folder, Device(self._user, device, fingerprint))
        self._olm.account.shared = published is not None
        if published is None:
            await self._upload_keys()

    def close(self) -> None:
        if self._olm:
            self._olm.store.database.close()

    async def absorb(self, batch: Json) -> None:
        """Takes the keys and device changes in a sync, and replaces used one-time keys."""
        lists = batch.get("device_lists", {})
        self.forget_devices([*lists.get("changed", ()), *lists.get("left", ())])
        if not self.usable:
            return
        for event in batch.get("to_device", {}).get("events", ()):
            try:
                if event["type"] == ENCRYPTED:
                    self._olm.handle_to_device_event(nio.ToDeviceEvent.parse_event(event))
            except Exception as error:  # nio raises all kinds at malformed input.
                log.warning("unreadable key message", error=type(error).__name__)
        try:
            if "device_one_time_keys_count" in batch:
                left = batch["device_one_time_keys_count"].get("signed_curve25519", 0)
                self._olm.uploaded_key_count = left
                if left <= self._olm.account.max_one_time_keys * 3 // 4:
                    await self._upload_keys()
            await self._mend_sessions()
        except MatrixError as error:
            log.warning("key upkeep failed", error=str(error))

    def forget_devices(self, users: Collection[str]) -> None:
        for user in users:
            self._devices_known_until.pop(user, None)

    def decrypt(self, room: str, event: Json) -> Json | None:
        """The event in the clear, or None if it cannot be decrypted."""
        if event.get("type") != ENCRYPTED or not event.get("content"):
            return event
        try:
            inner = self._olm.decrypt_megolm_event(nio.MegolmEvent.from_dict(event), room).source
            kind, content = inner["type"], dict(inner["content"])
        except Exception:  # As above.
            return None
        if "m.relates_to" in event["content"]:
            content["m.relates_to"] = event["content"]["m.relates_to"]
        return event | {"type": kind, "content": content} if kind in _MAY_BE_INSIDE else event

    def has_key(self, room: str, session: str) -> bool:
        return any(session in by_id for by_id in self._olm.inbound_group_store[room].values())

    async def encrypt(self, room: str, members: Collection[str], kind: str, content: Json) -> Json:
        if not self.usable:
            raise Refused("retry", FOREIGN_KEYS)
        async with self._sharing[room]:
            devices = await self.devices(members)
            # A new key for new readers, so that nobody reads on after leaving.
            if devices != self._recipients.get(room) or self._olm.should_share_group_session(room):
                await self._share_new_key(room, list(members))
                self._recipients[room] = devices
            sealed: Json = self._olm.group_encrypt(room, {"type": kind, "content": content})
        return sealed | {key: content[key] for key in ["m.relates_to"] if key in content}

    async def devices(self, users: Collection[str]) -> set[tuple[str, str]]:
        now, known = time.monotonic(), self._devices_known_until
        if stale := [user for user in users if known.get(user, -math.inf) < now]:
            # Marked first, so that a change reported during the request still counts.
            known.update(dict.fromkeys(stale, -1.0))
            query = {"device_keys": {user: [] for user in stale}, "timeout": _FEDERATION_TIMEOUT_MS}
            found = await self._server.call("POST", "v3/keys/query", query)
            failures = found.get("failures", {})
            for user in stale:
                unreachable = user.partition(":")[2] in failures
                if not unreachable:
                    self._learn_devices(user, found.get("device_keys", {}).get(user, {}))
                if user in known:
                    known[user] = now + _ASK_AGAIN_S if unreachable else math.inf
        active = self._olm.device_store.active_user_devices
        return {(user, device.id) for user in users for device in active(user)}

    def _learn_devices(self, user: str, devices: Json) -> None:
        try:
            self._olm.handle_response(nio.KeysQueryResponse({user: devices}, {}))
        except Exception as error:  # One member's malformed keys must not silence the room.
            log.warning("unreadable device keys", user=user, error=type(error).__name__)

    async def _share_new_key(self, room: str, members: list[str]) -> None:
        await self._claim(self._olm.get_missing_sessions(members))
        self._olm.create_outbound_group_session(room)
        for _, body in self._olm.share_group_session_parallel(room, members, True):
            await self._to_devices(body)
        self._olm.outbound_group_sessions[room].shared = True

    async def _claim(self, devices: dict[str, list[str]]) -> None:
        if not devices:
            return
        wanted = {user: dict.fromkeys(ids, "signed_curve25519") for user, ids in devices.items()}
        query = {"one_time_keys": wanted, "timeout": _FEDERATION_TIMEOUT_MS}
        found = await self._server.call("POST", "v3/keys/claim", query)
        for user, keys in found.get("one_time_keys", {}).items():
            try:
                self._olm.handle_response(nio.KeysClaimResponse({user: keys}, {}))
            except Exception as error:  # As for device keys.
                log.warning("unreadable one-time key", user=user, error=type(error).__name__)

    async def _mend_sessions(self) -> None:
        """Opens a new Olm session with each device whose messages stopped decrypting."""
        if self._olm.wedged_devices:
            await self._claim(self._olm.get_users_for_key_claiming())
            self._olm.wedged_devices.clear()
        while self._olm.outgoing_to_device_messages:
            message = self._olm.outgoing_to_device_messages.pop()
            # The others ask for keys, which nio accepts from no one but this account.
            if message.type == ENCRYPTED:
                await self._to_devices(message.as_dict())

    async def _to_devices(self, body: Json) -> None:
        where = path("v3/sendToDevice/{}/{}", ENCRYPTED, secrets.token_hex(16))
        await self._server.call("PUT", where, body)

    async def _upload_keys(self) -> None:
        keys = self._olm.share_keys()
        # Saved first, or a crash would leave keys on the server whose private halves are lost.
        self._olm.save_account()
        counts = (await self._server.call("POST", "v3/keys/upload", keys))["one_time_key_counts"]
        self._olm.handle_response(nio.KeysUploadResponse(0, counts.get("signed_curve25519", 0)))

    def _store_key(self) -> str:
        file = self._folder / "store-key"
        if not file.exists():
            write_private(file, secrets.token_urlsafe(32))
        return file.read_text().strip()


def decrypt_file(data: bytes, described: Json) -> bytes:
    try:
        key, sha256 = described["key"]["k"], described["hashes"]["sha256"]
        return bytes(nio.crypto.decrypt_attachment(data, key, sha256, described["iv"]))
    except (nio.EncryptionError, LookupError, TypeError, ValueError, AttributeError):
        raise Refused("undecryptable", "the file does not match its key") from None
