"""The flake's Home Manager module, under the real Home Manager, and its apps."""

import json
import os
import re
import subprocess

import pytest

from genie_agent.config.load import validate
from genie_agent.config.locate import with_folders
from support.systemd import REPOSITORY

pytestmark = pytest.mark.needs_real_nix

# The package needs more of nixpkgs than the real code has, so another stands in for it.
FLAKE = """
let
  real = import (%(real)s + "/nixpkgs") { system = "x86_64-linux"; };
  pkgs = real // { callPackage = _: _: real.writeShellScriptBin "genie" ""; };
  nixpkgs = { inherit (real) lib; legacyPackages.x86_64-linux = pkgs; };
  self = (import %(repository)s/flake.nix).outputs { inherit self nixpkgs; };
  home = settings: (import (%(real)s + "/home-manager/modules") {
    pkgs = real;
    configuration = {
      imports = [ self.homeModules.default ];
      home = { username = "ada"; homeDirectory = "/home/ada"; stateVersion = "25.05"; };
      services.genie-agent = settings;
    };
  }).config;
in
"""


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(expression):
        paths = {"real": os.environ["GENIE_REAL_NIX"], "repository": REPOSITORY}
        command = ["nix-instantiate", "--store", tmp_path, "--eval", "--strict", "--json", "--expr"]
        return subprocess.run(
            [*command, FLAKE % paths + expression], capture_output=True, text=True
        )

    return evaluate


def test_the_manuals_example_gives_a_service_and_valid_settings(evaluate):
    manual = (REPOSITORY / "docs/nixos.md").read_text().partition("## Home Manager")[2]
    example = re.search(r"^services.genie-agent = (\{.*?^\});", manual, re.S | re.M)[1]
    done = evaluate(f"""let config = home {example}; in {{
      inherit (config.services.genie-agent) settings;
      start = config.systemd.user.services.genie-agent.Service.ExecStart;
      file = "${{config.xdg.configFile."genie-agent/config.toml".source}}";
    }}""")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["start"][0].endswith(f"/bin/genie --config {found['file']} up")
    config = validate(with_folders(found["settings"]), None)
    assert str(config.state_dir) == "/home/ada/.local/state/genie-agent"


def test_without_a_model_there_is_no_service(evaluate):
    done = evaluate("(home { enable = true; }).systemd.user.services ? genie-agent")
    assert done.stdout.strip() == "false", done.stderr


def test_a_credential_in_the_store_is_refused_by_name(evaluate):
    done = evaluate('(home { enable = true; settings.model.key_file = "key"; }).home.username')
    assert "services.genie-agent.settings.model.key_file:" in done.stderr


def test_the_fix_app_is_a_script_of_its_own(evaluate):
    done = evaluate("builtins.mapAttrs (_: app: app.program) self.apps.x86_64-linux")
    assert done.returncode == 0, done.stderr
    apps = json.loads(done.stdout)
    assert (apps["default"][-10:], apps["fix"][-10:]) == ("/bin/genie", "-genie-fix")
