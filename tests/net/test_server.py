"""The client for servers that the operator names, against servers and a proxy on loopback."""

import asyncio
import contextlib
import ssl

import pytest
import trustme

from genie_agent.config.community import Matrix
from genie_agent.config.locate import ConfigError
from genie_agent.config.models import Model
from genie_agent.llm.client import ModelClient
from genie_agent.matrix.api import Homeserver, MatrixError
from genie_agent.net.replies import Unreachable
from genie_agent.net.server import Server
from support.github import Reply, WebServer
from support.model import says


@pytest.fixture(autouse=True)
def no_proxy_of_the_host(monkeypatch):
    for name in ("https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def ca_file(tmp_path):
    return tmp_path / "authority.pem"


@pytest.fixture
def secure(ca_file):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    with contextlib.closing(WebServer(context)) as server:
        server.pages["/"] = Reply(200, {"ok": True})
        server.url = f"https://127.0.0.1:{server.port}"
        yield server


@pytest.fixture
async def tunnels(secure, monkeypatch):
    """What a proxy in HTTPS_PROXY was asked. It leads to `secure` alone."""
    asked = []

    async def copy(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", secure.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        yield asked


async def status(url, ca_file=None):
    async with contextlib.aclosing(Server(url, {"Authorization": "key"}, ca_file)) as server:
        return (await server.request("GET", "/", b"", 100)).status


async def test_a_private_authority_is_trusted_once_it_is_named(secure, ca_file, monkeypatch):
    with pytest.raises(Unreachable, match="certificate verify failed"):
        await status(secure.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    assert await status(secure.url) == 200


async def test_a_ca_file_works_as_an_editor_saved_it(secure, ca_file):
    ca_file.write_text(f"# Société\n{ca_file.read_text()}", "utf-8-sig", newline="\r\n")
    assert await status(secure.url, ca_file) == 200


async def test_an_unusable_ca_file_is_named(ca_file):
    with pytest.raises(ConfigError, match="ca_file: cannot read"):
        await status("https://127.0.0.1:1", ca_file)
    ca_file.write_text("")
    with pytest.raises(ConfigError, match="holds no certificate"):
        await status("https://127.0.0.1:1", ca_file)


async def test_https_goes_through_the_proxy_which_sees_no_key(secure, ca_file, tunnels):
    assert await status(secure.url, ca_file) == 200
    (asked,) = tunnels
    assert asked.startswith(b"CONNECT 127.0.0.1:")
    assert b"key" not in asked


@pytest.mark.parametrize("hosts", ["*", "a.test, 127.0.0.1", "::1/128,127.0.0.0/8"])
async def test_no_proxy_exempts_a_server(secure, ca_file, tunnels, monkeypatch, hosts):
    monkeypatch.setenv("NO_PROXY", hosts)
    assert (await status(secure.url, ca_file), tunnels) == (200, [])


async def test_plain_http_goes_through_no_proxy(tunnels):
    with contextlib.closing(WebServer()) as plain:
        assert (await status(plain.url), tunnels) == (404, [])


async def test_the_model_is_reached_by_proxy_and_ca_file(secure, ca_file, tunnels):
    secure.pages["/chat/completions"] = Reply(200, says("Hello"))
    client = ModelClient(Model(base_url=secure.url, id="m", ca_file=str(ca_file)), "key")
    assert (await client.complete({"messages": []}, "lane")).content == "Hello"
    await client.close()
    assert len(tunnels) == 1


async def test_the_homeserver_is_reached_by_proxy_and_ca_file(secure, ca_file, tunnels):
    settings = Matrix(homeserver=secure.url, user_id="@a:b.test", token_file="/token")
    async with Homeserver(settings, "token") as server:
        with pytest.raises(MatrixError, match="certificate verify failed"):
            await server.call(("GET", "/"))
    async with Homeserver(settings.model_copy(update={"ca_file": ca_file}), "token") as server:
        assert await server.call(("GET", "/")) == {"ok": True}
    assert len(tunnels) == 2
