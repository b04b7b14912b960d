"""Reads a secret that another client left in the account's secret storage."""

import base64
import hmac

from Crypto.Cipher import AES
from Crypto.Hash import SHA256
from Crypto.Protocol.KDF import HKDF

from genie_agent.matrix.api import Homeserver, Json, MatrixError, path

_BASE_58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_PREFIX = b"\x8b\x01"
_LENGTH = 48


class WrongKey(Exception):
    pass


async def read_secret(server: Homeserver, user: str, name: str, recovery_key: str) -> str:
    keys = HKDF(_decoded(recovery_key), 32, bytes(32), SHA256, 2, name.encode())
    for sealed in (await _stored(server, user, name)).values():
        text, mac, iv = (base64.b64decode(f"{sealed[x]}==") for x in ("ciphertext", "mac", "iv"))
        if hmac.compare_digest(hmac.digest(bytes(keys[1]), text, "sha256"), mac):
            cipher = AES.new(bytes(keys[0]), AES.MODE_CTR, nonce=b"", initial_value=iv)
            return cipher.decrypt(text).decode()
    raise WrongKey(f"that is not the recovery key of {user}")


async def _stored(server: Homeserver, user: str, name: str) -> Json:
    where = path("/_matrix/client/v3/user/{}/account_data/{}", user, name)
    try:
        copies: Json = (await server.call(("GET", where))).get("encrypted", {})
    except MatrixError as error:
        if error.code != "M_NOT_FOUND":
            raise
        copies = {}
    if not copies:
        raise WrongKey(f"{user} has no recovery set up")
    return copies


def _decoded(text: str) -> bytes:
    """Its last byte is for parity. The secret's own check finds the same mistakes."""
    digits, number = "".join(text.split()), 0
    if len(digits) == _LENGTH and set(digits) <= set(_BASE_58):
        for digit in digits:
            number = number * 58 + _BASE_58.index(digit)
    if not (data := number.to_bytes(36)).startswith(b"\0" + _PREFIX):
        raise WrongKey("a recovery key is 12 groups of 4 characters, and begins with Es")
    return data[3:-1]
