"""Two real ends, on loopback."""

import asyncio
import base64
import contextlib
import socket
import ssl

import pytest
import trustme
from structlog.testing import capture_logs

from genie_agent.config.links import Links, split_address
from genie_agent.config.locate import ConfigError
from genie_agent.wire import activation
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.expert import Forget, ReadExpertHealth
from genie_agent.wire.tls import End

FORGET = Forget(thread="t")


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def tables(new_link, address):
    return new_link("guard", address)


def end(table):
    return End(Links.model_validate(table), "guard")


@contextlib.asynccontextmanager
async def joined(near, far):
    served = []

    async def forget(request):
        served.append(request)
        return Done()

    async with end(far).listen({Forget: forget}):
        client = Client(end(near).dial)
        yield client, served
        await client.close()


async def test_a_link_serves_its_table_and_nothing_else(tables):
    async with joined(*tables) as (client, served):
        await client.call_once(FORGET, Done)
        with pytest.raises(Refused, match="does not serve"):
            await client.call_once(ReadExpertHealth(), Done)
    assert served == [FORGET]


@pytest.mark.parametrize("impostor", [0, 1], ids=["client", "server"])
async def test_the_key_of_another_link_opens_nothing(tables, new_link, address, impostor):
    other = new_link("public", address, address)[impostor]
    tables[impostor]["guard"]["key_file"] = other["public"]["key_file"]
    async with joined(*tables) as (client, served):
        with pytest.raises(OSError, match="certificate"):
            await client.call_once(FORGET, Done)
    assert served == []


@pytest.mark.parametrize("impostor", [0, 1], ids=["client", "server"])
async def test_a_certificate_that_the_pinned_one_signed_is_refused(tables, tmp_path, impostor):
    authority, file = trustme.CA(), tmp_path / "signed.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(file)
    pin = base64.b64encode(ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode()))
    tables[impostor]["guard"]["key_file"] = str(file)
    tables[1 - impostor]["guard"]["peer_certificate"] = pin.decode()
    async with joined(*tables) as (client, served):
        with pytest.raises(OSError, match="certificate"):
            await client.call_once(FORGET, Done)
    assert served == []


async def test_a_refused_end_pauses_and_warns_once(tables, new_link, address):
    tables[0]["guard"]["key_file"] = new_link("guard", address)[0]["guard"]["key_file"]
    with capture_logs() as logs:
        async with joined(*tables) as (client, _):
            for expected in ("did not accept", "last handshake", "last handshake"):
                with pytest.raises(OSError, match=expected):
                    await client.call_once(FORGET, Done)
    assert sorted(entry["event"] for entry in logs) == ["connection refused", "link down"]


async def test_an_older_tls_is_refused_even_with_the_right_key(tables, address):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(tables[0]["guard"]["key_file"])
    async with joined(*tables):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            await asyncio.open_connection(*split_address(address), ssl=context)


async def test_a_silent_caller_is_dropped_and_holds_nobody_up(tables, address):
    tables[1]["timeout_s"] = 1
    async with joined(*tables) as (client, _):
        reader, writer = await asyncio.open_connection(*split_address(address))
        await client.call_once(FORGET, Done)
        assert await reader.read() == b""
        writer.close()


async def test_a_silent_server_is_given_up(tables, address):
    tables[0]["timeout_s"] = 1
    with (
        socket.create_server(split_address(address)),
        pytest.raises((TimeoutError, ConnectionError)),
    ):
        await end(tables[0]).dial()


async def test_a_socket_that_systemd_holds_is_used(tables, address, monkeypatch):
    held = socket.create_server(split_address(address))
    monkeypatch.setattr(activation, "_inherited", {held.getsockname(): held})
    async with joined(*tables) as (client, served):
        await client.call_once(FORGET, Done)
    assert served == [FORGET]


@pytest.mark.parametrize(
    ("key", "value"),
    [("key_file", "/nowhere"), ("key_file", __file__), ("peer_certificate", "AAAA")],
)
def test_an_unusable_key_or_pin_is_named(tables, key, value):
    tables[0]["guard"][key] = value
    with pytest.raises(ConfigError, match=f"links.guard.{key}"):
        end(tables[0])
