import contextlib
import gzip
import ssl
import subprocess
import threading
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.config.outside import Web
from genie_agent.net.urls import plain_url
from genie_agent.root.web.errors import WebError
from genie_agent.root.web.http import Http, web_address
from genie_agent.sandbox.addresses import AddressFilter, AddressRefused, resolve
from support.github import Reply, WebServer, moved


class Pinned:
    """Resolves names that no resolver knows, so a connection by name would fail."""

    async def resolve(self, host, port):
        return ["127.0.0.1"]


async def get(server, **settings):
    return await Http(AddressFilter([server.address]), Web(**settings)).get(web_address(server.url))


@pytest.mark.parametrize(
    "text",
    [
        "file:///x",
        "ftp://a.test",
        "http://",
        "http://u:p@a.test",
        "http://a.test:99999",
        "http://[x]",
        "http://a\0",
        "http://a.test:0",
        "http://a b.test",
        "http://a.test\\@b.test",
        "http://a.test/\r\nHost: b.test",
        "http://[fe80::1%25eth0]",
    ],
)
def test_only_plain_web_addresses_are_taken(text):
    with pytest.raises(WebError):
        web_address(text)


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("HTTPS://A.test:443", "https://a.test/"),
        (
            "http://bücher.test:443/a b/é%2F?q=é&s=%3A+#x",
            "http://xn--bcher-kva.test:443/a%20b/%C3%A9%2F?q=%C3%A9&s=%3A+#x",
        ),
        ("http://[2001:DB8::1]:8080/a", "http://[2001:db8::1]:8080/a"),
        ("https://Faß.de", "https://xn--fa-hia.de/"),
        ("https://βόλος.test:8443//a", "https://xn--nxasmm1c.test:8443//a"),
    ],
)
def test_an_address_is_sent_in_ascii_and_otherwise_as_written(text, sent):
    assert str(web_address(text)) == sent


@given(
    st.lists(st.sampled_from([*"a.:/@[]%#?\\ß。1 ", "xn--", "::1", "80", "\u200d"])).map("".join)
)
def test_an_address_reads_the_same_a_second_time(rest):
    if url := plain_url(f"http://{rest}"):
        assert str(url).isascii()
        assert plain_url(str(url)) == url


async def test_a_name_outside_ascii_is_never_looked_up_as_another():
    with pytest.raises(AddressRefused):
        await resolve("localho\ufb06", 80)  # Python's codec would make `localhost` of it.


async def test_a_chunked_reply_is_read_after_early_hints(web):
    final = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"
    web.pages["/"] = Reply(103, final, {"Content-Length": 0})
    response = await get(web)
    assert (response.status, response.body) == (200, b"ab")


async def test_it_connects_to_the_checked_address_and_verifies_the_name(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    subject = ["-subj", "/CN=a.test", "-addext", "subjectAltName=DNS:a.test"]
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    certificates = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificates.load_cert_chain(certificate, key)
    with contextlib.closing(WebServer(certificates)) as server:
        server.pages["/"] = lambda request: Reply(200, request.headers["Host"])
        http = Http(Pinned(), Web())
        response = await http.get(web_address(f"https://a.test:{server.port}"))
        assert response.body.decode() == f"a.test:{server.port}"
        with pytest.raises(WebError, match="certificate"):
            await http.get(web_address(f"https://b.test:{server.port}"))


async def test_each_redirect_is_checked(web, elsewhere):
    web.pages |= {"/": moved("/next"), "/next": moved(elsewhere.url, 307)}
    with pytest.raises(WebError, match="redirect leads to no public address"):
        await get(web)
    assert (len(web.requests), elsewhere.requests) == (2, [])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (moved("/"), "too many redirects"),
        (moved("ftp://a.test"), "redirect is not a plain"),
        (Reply(200, "plain", {"Content-Encoding": "gzip"}), "malformed"),
        (Reply(200, "x", {"Content-Encoding": "gzip, gzip"}), "compression"),
        (Reply(200, "short", {"Content-Length": 99}), "broke off"),
        (None, "broke off"),
    ],
)
async def test_a_bad_reply_names_its_cause(web, reply, cause):
    web.pages["/"] = reply
    with pytest.raises(WebError, match=cause):
        await get(web)


async def test_the_size_limit_holds_after_decompression(web):
    web.pages["/"] = Reply(200, gzip.compress(bytes(50_000_000)), {"Content-Encoding": "gzip"})
    tracemalloc.start()
    response = await get(web, download_size=100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert response.cut
    assert peak < 2_000_000


async def test_a_silent_server_meets_the_time_limit(web):
    release = threading.Event()
    web.pages["/"] = lambda request: release.wait() and None
    with pytest.raises(WebError, match=r"web\.timeout_s"):
        await get(web, timeout_s=0.05)
    release.set()
