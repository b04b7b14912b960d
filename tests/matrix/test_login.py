"""Finding the homeserver, logging in through OAuth, and tokens that expire."""

import asyncio
import contextlib
import ssl

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from genie_agent.cli.checks.matrix import check_matrix
from genie_agent.config.community import Matrix
from genie_agent.config.load import load
from genie_agent.matrix.api import Homeserver, MatrixError
from genie_agent.matrix.discovery import private_or_https
from genie_agent.matrix.login import Login, logged_in, read_login
from genie_agent.net.replies import HttpError
from support.auth_service import AuthService
from support.channel import Channel
from support.synapse import Synapse

WHOAMI = ("GET", "/_matrix/client/v3/account/whoami")


async def test_login_and_reset_go_through_the_browser_where_the_homeserver_has_oauth(site):
    async def run(*arguments):
        return await asyncio.to_thread(site.run, "matrix", *arguments)

    async with AuthService() as auth, contextlib.AsyncExitStack() as stack:
        auth.synapse = await asyncio.to_thread(Synapse, **auth.synapse_settings)
        stack.callback(auth.synapse.close)
        file, user = site.folder / "token", "@genie:localhost"
        site.configure(matrix={"homeserver": auth.synapse.url, "user_id": user, "token_file": file})
        assert "declined" in (await run("login")).stderr
        auth.browser = "operator"
        assert "signed in as @operator:localhost" in (await run("login")).stderr
        assert (file.exists(), auth.access) == (False, {})

        auth.browser = "genie"
        assert "/link in a browser" in (await run("login")).stdout
        stack.push_async_callback((channel := Channel(site)).stop)
        await channel.start()
        first = read_login(config := load(site.config))
        async with logged_in(config) as server:
            while read_login(config) == first:
                assert (await server.call(WHOAMI))["user_id"] == user
                await asyncio.sleep(0.1)
        *_, before = [finding async for finding in check_matrix(config)]
        assert "cross-signed by" in before.detail

        reset = site.start("matrix", "reset-identity")
        assert "cross_signing_reset" in await asyncio.to_thread(reset.stdout.readline)
        await auth.tell_synapse("allow_cross_signing_reset", localpart="genie")
        assert await asyncio.to_thread(reset.wait) == 0
        *_, after = [finding async for finding in check_matrix(config)]
        assert (after.state, after.detail != before.detail) == ("ok", True)
        await channel.until_health()


class Expiring:
    """A homeserver whose refresh tokens work once."""

    def __init__(self):
        self.number, self.trouble = 0, None

    async def handle(self, request):
        if request.path.endswith("/refresh"):
            if self.trouble:
                return web.Response(status=self.trouble)
            if (await request.json())["refresh_token"] != f"r{self.number}":
                return web.json_response({"errcode": "M_FORBIDDEN"}, status=403)
            self.number += 1
            tokens = {"access_token": f"a{self.number}", "refresh_token": f"r{self.number}"}
            return web.json_response(tokens)
        if request.headers["Authorization"] == f"Bearer a{self.number}":
            return web.json_response({})
        return web.json_response({"errcode": "M_UNKNOWN_TOKEN"}, status=401)


@pytest.fixture
async def expiring(site):
    home = Expiring()
    async with RawTestServer(home.handle, host="127.0.0.1") as remote:
        file = site.secret("token", Login("expired", "r0", "first").line().decode())
        account = {"user_id": "@a:b.test", "token_file": file}
        site.configure(matrix={"homeserver": str(remote.make_url("/")), **account})
        yield home


@pytest.mark.parametrize("read_only", [False, True])
async def test_all_who_hold_a_login_share_one_renewal(site, expiring, read_only):
    config, given = load(site.config), (site.folder / "token").read_text()
    if read_only:
        (site.folder / "token.part").mkdir()  # Stops uid 0 too.
    async with logged_in(config) as daemon, logged_in(config) as doctor:
        await asyncio.gather(*(each.call(WHOAMI) for each in (daemon, doctor) * 3))
    assert (expiring.number, read_login(config).refresh_token) == (1, "r1")
    assert ((site.folder / "token").read_text() == given) == read_only
    site.secret("token", Login("newer", "r", "second").line().decode())
    assert read_login(config).access_token == "newer"


async def test_a_renewal_does_not_overwrite_a_newer_login(site, expiring):
    async with logged_in(config := load(site.config)) as daemon:
        site.secret("token", "newer")
        await daemon.call(WHOAMI)
    assert read_login(config) == Login("newer")


async def test_a_failed_renewal_passes_and_a_refused_one_keeps_the_device(site, expiring):
    async with logged_in(load(site.config)) as server:
        expiring.trouble = 502
        with pytest.raises(MatrixError, match="cannot renew") as failed:
            await server.call(WHOAMI)
        expiring.trouble, expiring.number = None, 7
        with pytest.raises(MatrixError, match="M_UNKNOWN_TOKEN") as refused:
            await server.call(WHOAMI)
    assert (failed.value.passing, refused.value.soft_logout) == (True, True)


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        (200, '{"m.homeserver": {"base_url": "SELF/api/"}}', "/api/_matrix/"),
        (302, '{"m.homeserver": {"base_url": "SELF/moved"}}', "/moved/_matrix/"),
        (200, '{"m.homeserver": {"base_url": "http://matrix.invalid"}}', "neither HTTPS nor"),
        (200, "<html>", "names no homeserver"),
        (503, "", "HTTP 503"),
    ],
)
async def test_the_homeserver_is_found_from_the_user_id(tmp_path, status, body, outcome):
    async def handle(request):
        if "/_matrix/" in request.path:
            return web.json_response({"path": request.path})
        code = 200 if request.path == "/elsewhere" else status
        text = body.replace("SELF", f"https://{request.host}")
        return web.Response(status=code, text=text, headers={"Location": "/elsewhere"})

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    remote = RawTestServer(handle, host="127.0.0.1")
    await remote.start_server(ssl=tls)
    settings = Matrix(user_id=f"@a:127.0.0.1:{remote.port}", token_file="/t", ca_file=str(ca_file))
    async with remote, Homeserver(settings, "token") as server:
        try:
            found = (await server.call(WHOAMI))["path"]
        except MatrixError as error:
            found = str(error)
    assert outcome in found


def test_a_token_goes_over_plain_http_only_to_a_private_address():
    for address in ("https://example.org", "http://localhost:8008", "http://10.0.0.1"):
        assert private_or_https(address)
    for address in ("http://example.org", "http://192.0.2.1", "ftp://10.0.0.1", None):
        with pytest.raises(HttpError):
            private_or_https(address)
