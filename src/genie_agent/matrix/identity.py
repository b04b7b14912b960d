"""The device's own keys, and keeping the homeserver stocked with their public halves."""

import hashlib
import secrets
from pathlib import Path
from typing import Any

import vodozemac
from nio.api import Api

from genie_agent.daemon.files import write_private
from genie_agent.matrix.api import NO_TOKEN, Homeserver, Json
from genie_agent.matrix.device import Device
from genie_agent.matrix.state import digest

_ALGORITHMS = ["m.olm.v1.curve25519-aes-sha2", "m.megolm.v1.aes-sha2"]
_SIGNED = "signed_curve25519"
_CLAIMS_MAX = 500


class Identity:
    def __init__(self, server: Homeserver, folder: Path, user: str, device: str) -> None:
        self._server = server
        self._file = folder / f"account-{digest(user, device)}"
        self.sessions_file = folder / f"keys-{digest(user, device)}.db"
        if not (key_file := folder / "store-key").exists():
            write_private(key_file, secrets.token_urlsafe(32).encode())
        self.store_key = key_file.read_text().strip()
        self._pickle_key = hashlib.sha256(self.store_key.encode()).digest()
        if self._file.exists():
            pickle = self._file.read_text().strip()
            self.account = vodozemac.Account.from_pickle(pickle, self._pickle_key)
        else:
            self.account = vodozemac.Account()
        self.device = Device(user, device, self.account.ed25519_key.to_base64())
        # The device as others see it, with its owner's signature.
        self.described: Json = {}

    def save(self) -> None:
        write_private(self._file, self.account.pickle(self._pickle_key).encode())

    def erase_others(self) -> None:
        folder = self._file.parent
        for file in [*folder.glob("account-*"), *folder.glob("keys-*.db")]:
            if file not in (self._file, self.sessions_file):
                file.unlink()

    async def publish(self) -> None:
        id = self.device.id
        keys = {
            f"curve25519:{id}": self.account.curve25519_key.to_base64(),
            f"ed25519:{id}": self.device.fingerprint,
        }
        own = {"user_id": self.device.user, "device_id": id, "algorithms": _ALGORITHMS}
        await self._upload(0, {"device_keys": self._signed(own | {"keys": keys})}, fallback=True)

    async def replenish(self, batch: Json) -> None:
        """The fallback key serves when the others run out, as they may while the bot is down."""
        most = self.account.max_number_of_one_time_keys
        if (counts := batch.get("device_one_time_keys_count")) is None:
            # Some servers leave it out at zero, and some while it stays the same.
            counts = (await self._server.call(Api.keys_upload(NO_TOKEN, {})))["one_time_key_counts"]
        left = counts.get(_SIGNED, 0)
        fallback = _SIGNED not in batch.get("device_unused_fallback_key_types", [_SIGNED])
        if fallback or left <= most * 3 // 4:
            await self._upload(left, {}, fallback=fallback)

    async def restock(self) -> None:
        """Replaces the homeserver's keys, since a backup lacks the private halves of later ones.

        No request deletes them, so it uses them up.
        """
        await self._upload(self.account.max_number_of_one_time_keys, {}, fallback=True)
        user, id = self.device.user, self.device.id
        for _ in range(_CLAIMS_MAX):
            found = await self._server.call(Api.keys_claim(NO_TOKEN, {user: [id]}))
            claimed = found.get("one_time_keys", {}).get(user, {}).get(id, {}).values()
            if all(key.get("fallback") for key in claimed):
                break
        await self._upload(0, {}, fallback=False)

    async def _upload(self, left: int, request: Json, *, fallback: bool) -> None:
        account: Any = self.account  # Its type stubs lack the fallback key.
        # The account lists keys until they are published, so a failed upload is sent again.
        wanted = account.max_number_of_one_time_keys - left - len(account.one_time_keys)
        account.generate_one_time_keys(max(wanted, 0))
        if fallback and not account.fallback_key:
            account.generate_fallback_key()
        # Saved first, or a crash would leave keys on the server whose private halves are lost.
        self.save()
        keys = {
            "one_time_keys": self._signed_keys(account.one_time_keys),
            "fallback_keys": self._signed_keys(account.fallback_key, fallback=True),
        }
        await self._server.call(Api.keys_upload(NO_TOKEN, request | keys))
        account.mark_keys_as_published()
        self.save()

    def _signed_keys(self, keys: dict[str, vodozemac.Curve25519PublicKey], **marks: bool) -> Json:
        # The ids are a count, which a restored backup repeats, and a repeated id is refused.
        public = {id: key.to_base64() for id, key in keys.items()}
        return {
            f"{_SIGNED}:{id}{key[:8]}": self._signed({"key": key, **marks})
            for id, key in public.items()
        }

    def _signed(self, value: Json) -> Json:
        signature = self.account.sign(Api.to_canonical_json(value).encode()).to_base64()
        return value | {"signatures": {self.device.user: {f"ed25519:{self.device.id}": signature}}}
