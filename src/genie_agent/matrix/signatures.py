"""The account's keys as the homeserver publishes them, and whether their signatures hold."""

from dataclasses import dataclass

import vodozemac
from nio.api import Api

from genie_agent.matrix.api import NO_TOKEN, Homeserver, Json


def signable(value: Json) -> Json:
    return {key: each for key, each in value.items() if key not in ("signatures", "unsigned")}


def signed_bytes(value: Json) -> bytes:
    return str(Api.to_canonical_json(signable(value))).encode()


@dataclass(frozen=True)
class Published:
    """Each is empty if there is none."""

    user: str
    device: Json
    master: Json
    self_signing: Json

    @classmethod
    async def fetch(cls, server: Homeserver, user: str, device: str) -> "Published":
        found = await server.call(Api.keys_query(NO_TOKEN, [user]))
        devices, master, self_signing = (
            found.get(f"{kind}_keys", {}).get(user) or {}
            for kind in ("device", "master", "self_signing")
        )
        return cls(user, devices.get(device) or {}, master, self_signing)

    @property
    def fingerprint(self) -> str | None:
        return self.device.get("keys", {}).get(f"ed25519:{self.device.get('device_id')}") or None

    @property
    def master_key(self) -> str:
        return _only_key(self.master)

    @property
    def self_signing_key(self) -> str:
        return _only_key(self.self_signing)

    @property
    def is_cross_signed(self) -> bool:
        """As clients check it: the master key signs the key that signs the device."""
        return self._signs(self.master_key, self.self_signing) and self._signs(
            self.self_signing_key, self.device
        )

    def _signs(self, key: str, value: Json) -> bool:
        try:
            signature = value["signatures"][self.user][f"ed25519:{key}"]
            vodozemac.Ed25519PublicKey.from_base64(key).verify_signature(
                signed_bytes(value), vodozemac.Ed25519Signature.from_base64(signature)
            )
        except (LookupError, ValueError, vodozemac.KeyException, vodozemac.SignatureException):
            return False
        return True


def _only_key(described: Json) -> str:
    return str(next(iter(described.get("keys", {}).values()), ""))
