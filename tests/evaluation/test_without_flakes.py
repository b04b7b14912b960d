"""Files and parts of files, evaluated against the registry."""

import asyncio
import json
import time

import pytest

from genie_agent.core.text import code_block
from support.model import calls
from support.registry import HOME, SMALL, archive, serve_registry

SYSTEM = """{ pkgs, ... }: {
  imports = [ ./hardware-configuration.nix /etc/nixos/more.nix ../common ];
  environment.systemPackages = with pkgs; [ vim ];
}"""
FLAKE = """{
  inputs.home-manager.inputs.nixpkgs.follows = "nixpkgs";
  outputs = { nixpkgs, home-manager, ... }: {
    homeConfigurations.ada = home-manager.lib.homeManagerConfiguration {
      pkgs = nixpkgs.legacyPackages.x86_64-linux;
      modules = [ ./users/home.nix ./theme.nix ];
    };
  };
}"""
OVERLAY = "final: prev: { hello = final.hello.overrideAttrs (_: { }); }"
SWITCHED = """{ config, lib, pkgs, ... }: let cfg = config.my; in {
  options.my.enable = lib.mkOption { type = lib.types.bool; default = false; };
  config = lib.mkIf cfg.enable { home.packages = [ pkgs.htp ]; };
}"""
TAKES_FROM_ELSEWHERE = """{ stateVersion, ... }: let vars = import ./vars.nix; in {
  imports = [ ~/dotfiles/more.nix ];
  home = { inherit stateVersion; username = vars.user; };
  home.homeDirectory = assert builtins.getEnv "HOME" != ""; "/home/a";
}"""


@pytest.fixture(autouse=True)
def registry(site, forge):
    return serve_registry(site, forge)


@pytest.fixture
def paste(genie):
    async def paste(words, *blocks, thread="t"):
        text = "\n".join([words, *(code_block(block, "nix") for block in blocks)])
        post = await genie.ask(text, thread)
        assert post.evidence and post.evidence[0].type == "eval", post.text  # noqa: PT018
        return post.evidence[0]

    return paste


async def test_each_kind_of_file_gives_its_own_error(paste):
    shell = f"with import <nixpkgs> {{ overlays = [ ({OVERLAY}) ]; }};\nmkShell {{ x = hello; }}"
    package = '{ stdenv, zlibb }: stdenv.mkDerivation { name = "x"; }'
    cases = [
        ("my ~/.config/home-manager/home.nix:", HOME.replace("htop", "htp"), "home", "home.nix:6:"),
        ("/etc/nixos/configuration.nix", SYSTEM.replace("vim", "vi"), "nixos", "nix:3:45"),
        ("shell.nix", shell, "call", "infinite recursion"),
        ("", OVERLAY, "overlay", "infinite recursion"),
        ("", "final: prev: { a.b = prev.helo; }", "overlay", "'helo' missing"),
        ("shell.nix", "{ packages = [ ]; }", "call", "requires a single derivation"),
        ("", SWITCHED, "home", "'htp' missing"),
        ("", package, "package", "zlibb"),
        ("", "home.packages = [ pkgs.htop pkgs.fdd ];", "home", ".nix:1:29"),
        ("", "programs.git.userNam = true;", "home", "`programs.git.userNam' does not exist"),
        ("", "buildInputs = [ zlib opnssl ];", "call", "'opnssl'"),
    ]
    for number, (words, code, role, error) in enumerate(cases):
        evidence = await paste(words, code, thread=f"t{number}")
        assert (evidence.called_as, evidence.result.exit) == (role, 1), code
        assert error in evidence.result.stderr_tail
        assert "genie" not in evidence.result.stderr_tail


async def test_what_a_sound_part_lacks_causes_no_error(paste):
    parts = [
        SYSTEM,
        'networking.hostName = "x";\n  ...\nprograms.tmux.enable = true;',
        'programs.git.userName = "Ada";',
        "{ home.packages = [ pkgs.htop ]; }",
        "{ username, ... }: { home.username = username; }",
        "home.packages = mkForce [ pkgs.htop ]",
        TAKES_FROM_ELSEWHERE,
        "pkgs.mkShell { packages = [ pkgs.htop ]; }",
    ]
    for number, code in enumerate(parts):
        evidence = await paste("is this right?", code, thread=f"t{number}")
        assert evidence.result.exit == 0, evidence.result.stderr_tail
        assert ".drv" in evidence.result.stdout_tail
        assert "Genie used" in evidence.remarks[-1]


async def test_no_stand_in_hides_what_the_asker_complains_of(paste):
    whole = await paste("home.nix", HOME.replace('home.stateVersion = "26.05";', ""))
    assert "`home.stateVersion' was accessed" in whole.result.stderr_tail
    root = await paste("it wants a root file system", 'networking.hostName = "x";', thread="u")
    assert "root file system" in root.result.stderr_tail
    path = await paste("path '/x/more.nix' does not exist", SYSTEM, thread="v")
    assert "/etc/nixos/more.nix'" in path.result.stderr_tail


async def test_later_lines_update_the_file_and_a_typo_is_not_doubted(paste):
    first = await paste("home.nix", HOME.replace("[ htop ]", "[ ]; imports = [ ./x.nix ]"))
    assert (first.result.exit, "supplied any user" in " ".join(first.remarks)) == (0, False)
    later = await paste("I added this:", "programs.git.userNam = 1;")
    assert (later.file, later.result.exit) == ("home.nix", 1)
    assert "together from the pieces" in later.remarks[0]
    assert "may not have" not in " ".join(later.remarks)


async def test_a_default_is_fetched_to_be_read(use):
    assert "nixpkgs/default.nix" in await use("grep", pattern="mkShell =", path="nixpkgs")


async def test_an_unnamed_block_fills_the_import_and_stand_ins_stay_out_of_the_diff(genie, model):
    model.script("tier1", calls("edit", path="users/home.nix", old="htp", new="htop"))
    blocks = (code_block(FLAKE, "nix"), code_block(HOME.replace("htop", "htp"), ""))
    post = await genie.ask("\n".join(blocks))
    assert "at users/home.nix:6:" in post.evidence[0].result.stderr_tail
    assert "Stand-ins took the place of `theme.nix`" in post.details
    (fix,) = (item for item in post.evidence if item.type == "fix")
    assert fix.diff.startswith("--- a/users/home.nix")
    assert fix.diff.count("+++") == 1


async def test_files_and_folders_are_taken_at_the_terminal(site, forge):
    folder = site.folder / "config"
    folder.mkdir()
    (folder / "home.nix").write_text(HOME.replace("[ htop ]", "[ htop ]; imports = [ ./gone.nix ]"))
    for target in (folder, folder / "home.nix"):
        done = await asyncio.to_thread(site.run, "eval", target)
        assert (done.returncode, "'gone.nix'" in done.stdout) == (1, True)
        assert "as a Home Manager module" in done.stderr
        assert "Genie used `home-manager` at" in done.stderr
    assert len(forge.downloads) == 2


async def test_the_release_and_platform_that_the_asker_names_are_used(paste, forge, tmp_path):
    (tmp_path / "default.nix").write_text('{ system ? builtins.currentSystem }: [ "old" system ]')
    forge.files["/nixos-24.11/nixpkgs.tar.gz"] = archive(tmp_path)
    evidence = await paste("I am on 24.11, on my M2 Mac", "import <nixpkgs> { }")
    assert json.loads(evidence.result.stdout_tail) == ["old", "aarch64-darwin"]
    assert "For release 24.11" in " ".join(evidence.remarks)
    gone = await paste("NixOS 22.05", "(import <nixpkgs> { }).hello", thread="u")
    assert (gone.result.exit, "could not get release 22.05" in gone.remarks[0]) == (0, True)


async def test_a_default_is_refreshed_unasked_and_kept_when_that_fails(paste, genie, site, forge):
    async def restart_a_day_later():
        pins = json.loads((site.state / "pins.json").read_text())
        aged = {key: pin | {"made_at": time.time() - 90_000} for key, pin in pins.items()}
        (site.state / "pins.json").write_text(json.dumps(aged))
        await genie.start()

    await paste("", "(import <nixpkgs> { }).hello")
    await restart_a_day_later()
    async with asyncio.timeout(60):
        while len(forge.downloads) < 2:
            await asyncio.sleep(0.02)
    forge.files.clear()
    await restart_a_day_later()
    assert (await paste("", "(import <nixpkgs> { }).vim", thread="u")).result.exit == 0


async def test_a_channel_that_cannot_be_fetched_is_no_error_of_the_askers(paste, genie, forge):
    forge.files.clear()
    assert "syntax error" in (await paste("home.nix", HOME + "}")).result.stderr_tail
    post = await genie.ask(f"home.nix\n{code_block(HOME, 'nix')}", "u")
    assert post.details.count("Could not fetch `home-manager`, so `home.nix` was not evaluated")


async def test_a_trace_names_the_input_and_tools_can_read_it(paste, use):
    evidence = await paste(
        "home.nix", HOME.replace("home.packages", "services.mako.enable = true; #")
    )
    path = "home-manager/modules/programs/mako.nix"
    assert f"at {path}:4:" in evidence.result.stderr_tail
    assert (SMALL / path).read_text().splitlines()[3] in await use("read", path=path)
    assert "nixpkgs/default.nix" in await use("grep", pattern="mkShell =", path="nixpkgs")


@pytest.mark.parametrize(("count", "left_out"), [(8, False), (80, True)])
async def test_warnings_are_all_shown_or_counted(paste, count, left_out):
    renamed = "The option `a.b${toString n}' defined in `x' has been renamed to `c.d'."
    line = f'warnings = builtins.genList (n: "{renamed}") {count}; #'
    trace = (await paste("home.nix", HOME.replace("home.packages", line))).result.stderr_tail
    shown = trace.count("has been renamed")
    assert (f"[{count - shown} more messages" in trace, shown < count) == (left_out, left_out)
