"""Logs in through OAuth's device grant (RFC 8628), which needs no browser on this machine."""

import asyncio
import secrets
import time
from collections.abc import Callable

from genie_agent.matrix.api import Homeserver, Json, MatrixError
from genie_agent.matrix.login import Login

_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_CLIENT = {
    "client_name": "Genie",
    # Servers insist on one, and an installation has no page of its own.
    "client_uri": "https://genie-agent.invalid/",
    "application_type": "native",
    "token_endpoint_auth_method": "none",
    "grant_types": [_GRANT, "refresh_token"],
}
_INTERVAL_S = 5


async def metadata(server: Homeserver) -> Json | None:
    """None unless the homeserver offers this way in."""
    try:
        found = await server.call(("GET", "/_matrix/client/v1/auth_metadata"))
    except MatrixError as error:
        if error.status in (0, 429):  # Else a proxy may have answered for an older server.
            raise
        return None
    return found if _GRANT in found.get("grant_types_supported", ()) else None


async def log_in(
    server: Homeserver, offer: Json, device: str | None, show: Callable[[str, str], None]
) -> Login:
    """`show` gets the page that the operator must open, and the code that it asks for."""
    device = device or secrets.token_hex(6).upper()
    registered = await server.post_without_token(offer["registration_endpoint"], _CLIENT)
    client = {"client_id": registered["client_id"]}
    scope = {"scope": f"urn:matrix:client:api:* urn:matrix:client:device:{device}"}
    begun = await server.post_without_token(
        offer["device_authorization_endpoint"], client | scope, as_form=True
    )
    show(begun.get("verification_uri_complete") or begun["verification_uri"], begun["user_code"])
    grant = client | {"grant_type": _GRANT, "device_code": begun["device_code"]}
    interval_s, deadline = begun.get("interval", _INTERVAL_S), time.time() + begun["expires_in"]
    while time.time() < deadline:
        await asyncio.sleep(interval_s)
        try:
            given = await server.post_without_token(offer["token_endpoint"], grant, as_form=True)
        except MatrixError as error:
            if error.code == "slow_down" or error.status not in (400, 401, 403):
                interval_s += _INTERVAL_S
            elif error.code != "authorization_pending":
                raise
        else:
            tokens = given["access_token"], given.get("refresh_token", "")
            return Login(
                *tokens, secrets.token_hex(8), client["client_id"], offer["token_endpoint"]
            )
    raise MatrixError(400, "expired_token")


async def log_out(server: Homeserver, offer: Json, login: Login) -> None:
    fields = {"token": login.access_token, "client_id": login.client_id}
    await server.post_without_token(offer["revocation_endpoint"], fields, as_form=True)
