"""Stands in for Matrix Authentication Service, behind a real Synapse that delegates to it.

It keeps the rules of the real one that a client can break: on registration, scopes and refreshing.
"""

import re
import secrets

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_SCOPE = re.compile(r"urn:matrix:client:api:\* urn:matrix:client:device:([\w.~-]{10,})")
_LIFETIME_S = 2
_SECRET = "shared-with-synapse"


def _refusal(error):
    return web.json_response({"error": error}, status=400)


class AuthService:
    def __init__(self):
        self.synapse = None
        # Who is signed in, in the browser. With None, the login is declined.
        self.browser = None
        self.access = {}
        self._refresh, self._grants = {}, {}

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/.well-known/openid-configuration", self._metadata)
        for name in ("register", "device", "token", "introspect", "revoke"):
            app.router.add_post(f"/oauth2/{name}", getattr(self, f"_{name}"))
        self._server = TestServer(app, host="127.0.0.1")
        await self._server.start_server()
        self.url = str(self._server.make_url("")).rstrip("/")
        return self

    async def __aexit__(self, *_error):
        await self._server.close()

    @property
    def synapse_settings(self):
        delegation = {"enabled": True, "endpoint": self.url, "secret": _SECRET}
        return {"matrix_authentication_service": delegation, "enable_registration": False}

    async def tell_synapse(self, what, **fields):
        url, login = f"{self.synapse.url}/_synapse/mas/{what}", f"Bearer {_SECRET}"
        async with aiohttp.request("POST", url, json=fields, headers={"Authorization": login}) as r:
            r.raise_for_status()

    async def _metadata(self, _request):
        names = {
            "registration": "register",
            "device_authorization": "device",
            "token": "token",
            "revocation": "revoke",
        }
        return web.json_response(
            {f"{key}_endpoint": f"{self.url}/oauth2/{name}" for key, name in names.items()}
            | {"issuer": f"{self.url}/", "account_management_uri": f"{self.url}/account"}
            | {"grant_types_supported": ["authorization_code", "refresh_token", DEVICE_GRANT]}
        )

    async def _register(self, request):
        client = await request.json()
        if not (
            client["client_uri"].startswith("https://")
            and sorted(client["grant_types"]) == ["refresh_token", DEVICE_GRANT]
            and client["token_endpoint_auth_method"] == "none"
        ):
            return _refusal("invalid_client_metadata")
        return web.json_response({"client_id": "client"}, status=201)

    async def _device(self, request):
        form = await request.post()
        if form["client_id"] != "client" or not _SCOPE.fullmatch(form["scope"]):
            return _refusal("invalid_scope")
        self._grants[code := secrets.token_hex()] = {"scope": form["scope"], "asked": False}
        shown = {"user_code": "ABC123", "verification_uri": f"{self.url}/link"}
        return web.json_response(shown | {"device_code": code, "expires_in": 60, "interval": 0})

    async def _token(self, request):
        form = await request.post()
        if form["client_id"] != "client":
            return _refusal("invalid_client")
        if form["grant_type"] == DEVICE_GRANT:
            grant = self._grants[form["device_code"]]
            if not grant["asked"]:
                grant["asked"] = True
                return _refusal("authorization_pending")
            if self.browser is None:
                return _refusal("access_denied")
            session = {"username": self.browser, "scope": grant["scope"]}
            await self.tell_synapse("provision_user", localpart=self.browser)
            device = _SCOPE.fullmatch(grant["scope"])[1]
            await self.tell_synapse("upsert_device", localpart=self.browser, device_id=device)
        elif (session := self._refresh.pop(form["refresh_token"], None)) is None:
            return _refusal("invalid_grant")
        tokens = {"access_token": secrets.token_hex(), "refresh_token": secrets.token_hex()}
        self.access[tokens["access_token"]] = self._refresh[tokens["refresh_token"]] = session
        return web.json_response(tokens | {"token_type": "Bearer", "expires_in": _LIFETIME_S})

    async def _introspect(self, request):
        """Synapse asks once for each token, and then goes by `expires_in`."""
        session = self.access.get((await request.post())["token"])
        return web.json_response(
            {"active": bool(session), "expires_in": _LIFETIME_S} | (session or {})
        )

    async def _revoke(self, request):
        del self.access[(await request.post())["token"]]
        return web.Response()
