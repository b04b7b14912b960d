"""The account's identity, whose signature makes clients accept a device.

Its keys belong to the account, so they outlast any device.
"""

import base64
import json
import secrets
from pathlib import Path

from Crypto.Signature import eddsa

from genie_agent.matrix.api import Homeserver, Json, MatrixError
from genie_agent.matrix.device import write_state
from genie_agent.matrix.signatures import Published, signable, signed_bytes
from genie_agent.matrix.state import digest

_USES = ("master", "self_signing", "user_signing")


class SigningKey:
    def __init__(self, seed: str) -> None:
        self.seed = seed
        self._key = eddsa.import_private_key(base64.b64decode(f"{seed}=="))
        self.public = _base64(self._key.public_key().export_key(format="raw"))

    def signed(self, user: str, value: Json) -> Json:
        signature = _base64(eddsa.new(self._key, "rfc8032").sign(signed_bytes(value)))
        return signable(value) | {"signatures": {user: {f"ed25519:{self.public}": signature}}}


class CrossSigning:
    def __init__(self, server: Homeserver, folder: Path, user: str) -> None:
        self._server = server
        self._user = user
        self._file = folder / f"signing-{digest(user)}.json"

    def holds_key_of(self, published: Published) -> bool:
        return self._held(published) is not None

    async def sign(self, published: Published) -> bool:
        """Signs the published device. False if the account has an identity that is not held."""
        if published.master:
            key = self._held(published)
        else:
            whole = [each for each in self._identities() if "master" in each]
            identity = whole[-1] if whole else self.new_identity()
            await self.publish(identity)
            key = SigningKey(identity["self_signing"])
        if key is None:
            return False
        signed = {published.device["device_id"]: key.signed(self._user, published.device)}
        request = ("POST", "/_matrix/client/v3/keys/signatures/upload")
        reply = await self._server.call((*request, json.dumps({self._user: signed})))
        if reply.get("failures"):
            raise MatrixError(400, "M_INVALID_SIGNATURE")
        return True

    def new_identity(self) -> dict[str, str]:
        identity = {use: _base64(secrets.token_bytes(32)) for use in _USES}
        self.keep(identity)
        return identity

    def keep(self, identity: dict[str, str]) -> None:
        """Before it is published, and beside the earlier ones, since that may fail."""
        write_state(self._file, json.dumps([*self._identities(), identity]).encode())

    async def publish(self, identity: dict[str, str], auth: Json | None = None) -> None:
        """The homeserver wants `auth` before it replaces an identity."""
        master, request = SigningKey(identity["master"]), {"auth": auth} if auth else {}
        for use in _USES:
            key = SigningKey(identity[use]).public
            described = {"user_id": self._user, "usage": [use], "keys": {f"ed25519:{key}": key}}
            request[f"{use}_key"] = master.signed(self._user, described)
        where = "/_matrix/client/v3/keys/device_signing/upload"
        await self._server.call(("POST", where, json.dumps(request)))

    def _held(self, published: Published) -> SigningKey | None:
        keys = (SigningKey(each["self_signing"]) for each in self._identities())
        return next((key for key in keys if key.public == published.self_signing_key), None)

    def _identities(self) -> list[dict[str, str]]:
        """Seeds by their use. One made elsewhere has only the key that signs devices."""
        try:
            return list(json.loads(self._file.read_text()))
        except FileNotFoundError:
            return []


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode().rstrip("=")
