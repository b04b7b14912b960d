"""Nothing here connects, and names are looked up in a table."""

import socket

import pytest

from genie_agent.config import cleartext
from genie_agent.config.credentials import read_credential
from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError

PUBLIC = "203.0.113.7"
NAMES = {"vpn.example": ["100.64.0.9"], "both.example": ["10.0.0.1", PUBLIC], "short": [PUBLIC]}
TABLES = {
    "model.base_url": 'model = {base_url = "URL", id = "m", key_file = "k"}',
    "guard.model.base_url": 'guard.model = {base_url = "URL", id = "m", key_file = "k"}',
    "matrix.homeserver": 'matrix = {homeserver = "URL", user_id = "@a:b", token_file = "k"}',
    "github.api_url": 'github = {api_url = "URL", web_url = "URL", read_token_file = "k"}',
    "s3.endpoint": 'archive.s3 = {endpoint = "URL", bucket = "abc", key_id = "i", key_file = "k"}',
    "experts.public.base_url": 'experts.public = {base_url = "URL", token_file = "k"}',
}


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    def look_up(host, _port):
        if host not in NAMES:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in NAMES[host]]

    def loaded(table, url):
        (tmp_path / "c.toml").write_text(table.replace("URL", url))
        return load(str(tmp_path / "c.toml"))

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    (tmp_path / "k").write_text("key")
    return loaded


@pytest.mark.parametrize("key", TABLES)
def test_no_key_goes_to_a_public_address_in_the_clear(loaded, key):
    assert loaded(TABLES[key], f"https://{PUBLIC}").credential_files
    with pytest.raises(ConfigError, match=f"{key}: .*plain HTTP"):
        loaded(TABLES[key], f"HTTP://{PUBLIC}")


def test_without_a_key_any_address_will_do(loaded):
    assert loaded('model = {base_url = "URL", id = "m"}', f"http://{PUBLIC}").model


@pytest.mark.parametrize("host", ["vpn.example", "not-up-yet", "llm.internal"])
def test_a_private_name_gets_the_key(loaded, host):
    config = loaded(TABLES["model.base_url"], f"http://{host}")
    assert read_credential(config, "model.key_file") == "key"


@pytest.mark.parametrize("host", ["both.example", "short", "unknown.example"])
def test_a_name_that_may_be_public_does_not(loaded, host):
    with pytest.raises(ConfigError, match="plain HTTP"):
        read_credential(loaded(TABLES["model.base_url"], f"http://{host}"), "model.key_file")


def test_private_ranges():
    private = ["127.0.0.2", "::1", "172.31.0.1", "100.127.0.1", "fd7a::1", "::ffff:10.0.0.1"]
    public = ["172.32.0.1", "100.128.0.1", "2001:db8::1", f"::ffff:{PUBLIC}"]
    assert list(filter(cleartext.is_private, private + public)) == private
