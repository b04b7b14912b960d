import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from genie_agent.config.load import load
from support.site import toml
from support.systemd import REPOSITORY

SMALLEST = 'enable = true; model = { baseUrl = "http://127.0.0.1:1/v1"; id = "m"; };'
EXPERT = 'experts.public.tokenEnvironmentFile = "/run/secrets/public";'
EVERYTHING = """
    user = "bot"; model.keyFile = "/run/secrets/key"; guard.id = "small";
    eval.memoryMax = "1GiB"; loadCredential = false;
    tier1.executor = { start = [ "up" ]; stop = [ "down" ]; };
    matrix = { homeserver = "https://example.org"; userId = "@g:example.org"; tokenFile = "/t"; };
    experts.trusted = { tokenEnvironmentFile = "/run/secrets/t"; memoryDir = "/srv/memory"; };
    settings = { operator_group = "not-made-yet"; matrix.rooms = [ "#a:example.org" ]; };
"""

evaluates = pytest.mark.needs_nixpkgs_lib


def nix(*arguments, program="nix"):
    options = ["--store", "dummy://", "--extra-experimental-features", "nix-command"]
    return subprocess.check_output([program, *options, *map(str, arguments)], text=True)


def evaluate(options, rest="", attribute=""):
    configuration = f"{{ services.genie-agent = {{ {options} }}; {rest} }}"
    host, lib = Path(__file__).with_name("host.nix"), os.environ["GENIE_NIXPKGS_LIB"]
    expression = f"(import {host} (import {lib}) {configuration}){attribute}"
    command = ["eval", "--impure", "--json", "--expr", expression]
    return json.loads(nix(*command))


@pytest.fixture
def build(tmp_path):
    """Runs the module's own build script, with the real `genie`."""

    def build(host):
        file = tmp_path / "config.toml"
        file.write_text("".join(f"{k} = {toml(v)}\n" for k, v in host["settings"].items()))
        env = {"VENV": sys.prefix, "SETTINGS": file, "out": tmp_path}
        env["PYTHONPATH"] = REPOSITORY / "src"
        (script,) = host["systemd"]["packages"]
        return subprocess.run(["/bin/sh", "-ec", script], env=env, capture_output=True, text=True)

    return build


def test_every_nix_file_parses():
    files = [*REPOSITORY.glob("nixos/*.nix"), *REPOSITORY.glob("tests/deploy/*.nix")]
    for file in [REPOSITORY / "flake.nix", *files]:
        assert nix("--parse", file, program="nix-instantiate")


def test_the_package_lists_every_dependency():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    packaged = ("kubernetes", "metrics", "s3", "systemd")
    extras = (project["optional-dependencies"][name] for name in packaged)
    wanted = {
        re.match(r"[\w-]+", x)[0] for group in (project["dependencies"], *extras) for x in group
    }
    assert wanted <= set(re.findall(r"[\w-]+", (REPOSITORY / "nixos/package.nix").read_text()))


@evaluates
def test_the_manuals_example_builds(build):
    manual = (REPOSITORY / "docs/nixos.md").read_text()
    host = evaluate(re.search(r"^services.genie-agent = \{\n(.*?)^\};", manual, re.S | re.M)[1])
    assert (host["failures"], build(host).stderr) == ([], "")
    assert host["systemd"]["targets"] == {"genie-agent": {"wantedBy": ["multi-user.target"]}}


@evaluates
def test_every_option_reaches_the_real_loader_and_the_units(build, tmp_path):
    host = evaluate(SMALLEST + EXPERT + EVERYTHING)
    assert (host["failures"], build(host).stderr) == ([], "")
    config = load(str(tmp_path / "config.toml"), elsewhere=True)
    assert (config.eval.memory_max, config.isolation) == (1 << 30, "required")
    assert (config.guard.model.id, config.guard.model.key_file) == ("small", None)
    assert (config.matrix.rooms, config.load_credential) == (["#a:example.org"], False)
    assert config.experts.trusted.memory_dir == Path("/srv/memory")
    assert config.experts.public.claude == "/claude-code/bin/claude"
    assert set(host["users"]["users"]) == set(map(config.account, config.daemons))
    assert host["boot"]["kernel"]["sysctl"] == {"kernel.yama.ptrace_scope": 1}
    assert "User=bot-guard" in (tmp_path / "lib/systemd/system/genie-guard.service").read_text()


@evaluates
def test_a_switch_finds_a_file_for_each_unit_in_use_and_for_no_other(build, tmp_path):
    build(evaluate(SMALLEST + EXPERT))
    assert {file.name for file in (tmp_path / "lib/systemd/system").glob("*@*")} == {
        "genie-dispatcher@public.service",
        "genie-dispatcher@public.service.d",
        "genie-dispatcher@public.socket",
        "genie-expert@public.socket",
    }
    assert not list((tmp_path / "lib/systemd/system").glob("genie-matrix*"))


@evaluates
def test_a_misspelt_setting_fails_the_build(build):
    built = build(evaluate(SMALLEST + 'settings.owner_mxd = "@a:b";'))
    assert (built.returncode, "rename it to owner_mxid" in built.stderr) == (2, True)


@evaluates
@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("model.keyFile", '"/nix/store/aaa-source/key"'),
        ("experts.public.tokenEnvironmentFile", '"/nix/store/aaa-token"'),
        ("settings.github.read_token_file", "/run/secrets/unquoted"),
        ("settings.model.key_file", '"beside-the-settings"'),
        ("settings.redactor.secret_files", '[ "/run/a" "/nix/store/aaa-secrets" ]'),
    ],
)
def test_a_credential_in_the_store_is_refused_by_name(option, value):
    (failure,) = evaluate(f"{SMALLEST} {option} = {value};", attribute=".failures")
    assert failure.startswith(f"services.genie-agent.{option}:")


@evaluates
def test_only_experts_need_yama():
    off = 'boot.kernel.sysctl."kernel.yama.ptrace_scope" = 0;'
    assert evaluate(SMALLEST, off)["failures"] == []
    (failure,) = evaluate(SMALLEST + EXPERT, off)["failures"]
    assert "ptrace_scope" in failure


@evaluates
def test_it_does_nothing_until_enabled():
    host = evaluate("")
    assert (host["systemd"]["packages"], host["users"]["users"]) == ([], {})
