"""`genie link`, and what each host then runs and holds."""

import subprocess
import sys

import pytest

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.deploy import units
from support.site import merged, toml


@pytest.fixture
def loaded(tmp_path):
    def read(settings):
        file = tmp_path / "config.toml"
        file.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
        return load(str(file))

    return read


@pytest.fixture
def hosts(new_link):
    near, far = new_link("public", "192.0.2.2:7400", "root.example.org:7401")
    return {
        "root": {"user": "genie", "links": near, "experts": {"public": {}}},
        "remote": {"user": "genie", "links": far, "experts": {"public": {"token_file": "token"}}},
    }


def test_keys_are_private_never_printed_and_never_overwritten(site):
    command = ["link", "guard", site.folder / "keys", "--remote", "guard.example.org:7400"]
    assert "PRIVATE" not in site.run(*command).stdout
    keys = {file: file.read_text() for file in (site.folder / "keys").iterdir()}
    assert [file.stat().st_mode & 0o777 for file in keys] == [0o600, 0o600]
    again = site.run(*command)
    assert (again.returncode, again.stdout) == (1, "")
    assert {file: file.read_text() for file in keys} == keys


def test_each_host_runs_and_holds_only_its_own(loaded, hosts):
    held = {
        name: {daemon: set(config.credentials_of(daemon)) for daemon in config.daemons}
        for name, config in ((name, loaded(settings)) for name, settings in hosts.items())
    }
    assert held == {
        "root": {"guard": set(), "root": {"links.public.key_file"}},
        "remote": {"dispatcher@public": {"links.public.key_file", "experts.public.token_file"}},
    }


def test_systemd_holds_each_ends_port(loaded, hosts):
    near, far = (units.render(loaded(settings)) for settings in hosts.values())
    assert "Wants=genie-guard.service genie-root.service\n" in near[units.TARGET]
    assert "Requires=genie-root.socket genie-link-public.socket\n" in near["genie-root.service"]
    assert "ListenStream=0.0.0.0:7401\n" in near["genie-link-public.socket"]
    assert "Wants=genie-dispatcher@public.service\n" in far[units.TARGET]
    assert "ListenStream=192.0.2.2:7400\n" in far["genie-dispatcher@.socket"]


@pytest.mark.parametrize(
    ("host", "changes", "named"),
    [
        ("root", {"experts": {"public": {"token_file": "t"}}}, "token_file: no daemon"),
        ("root", {"experts": None}, r"add an \[experts.public\]"),
        ("root", {"links": {"public": {"listen": None}}}, "add `listen`"),
        ("root", {"links": {"public": {"listen": "root.lan:1"}}}, "an IP address"),
        ("root", {"links": {"public": {"peer_certificate": "pin.pem"}}}, "paste the value"),
        ("remote", {"github": {"read_token_file": "t"}}, "read_token_file: no daemon"),
        ("remote", {"experts": {"public": {"token_file": None}}}, "token_file: this key is req"),
        ("remote", {"links": {"here": "trusted"}}, "one link"),
    ],
)
def test_a_mistake_is_named(loaded, hosts, host, changes, named):
    with pytest.raises(ConfigError, match=named):
        loaded(merged(hosts[host], changes))


def test_two_tiers_cannot_share_a_certificate(loaded, hosts):
    twin = hosts["root"]["links"]["public"] | {"key_file": "other"}
    with pytest.raises(ConfigError, match="share a peer_certificate"):
        loaded(merged(hosts["root"], {"links": {"trusted": twin}, "experts": {"trusted": {}}}))


def test_no_daemon_imports_the_links_code_unasked():
    services = ", ".join(f"genie_agent.{name}.service" for name in ("root", "guard", "dispatcher"))
    script = f"import sys, {services}; sys.exit('genie_agent.wire.tls' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", script]) == 0
