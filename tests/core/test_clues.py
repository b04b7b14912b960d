import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core import nix_files, registry
from genie_agent.core.asked_command import Command
from genie_agent.core.clues import Clues, read_clues
from genie_agent.core.pasted_tree import arrange


@pytest.mark.parametrize(
    ("text", "system"),
    [
        ("on my M2 Mac", "aarch64-darwin"),
        ("an Intel MacBook", "x86_64-darwin"),
        ("works on x86_64-linux but not on AARCH64-linux", "aarch64-linux"),
        ("nixos-rebuild on my MacBook", ""),
        ("works on my Mac but nix build fails on my Linux desktop", "x86_64-linux"),
        ("it builds on NixOS, not on the Mac", "aarch64-darwin"),
        ("how do I set my MAC address?", ""),
        ('```nix\n{ system = "aarch64-darwin"; }\n```', ""),
    ],
)
def test_the_platform(text, system):
    assert read_clues([text]).system == system


@pytest.mark.parametrize(
    ("messages", "release"),
    [
        (["NixOS 24.11 fails"], "24.11"),
        (["upgraded from nixos-24.11 to 25.05"], "25.05"),
        (["now I am on unstable", "NixOS 24.11"], ""),
        (["and this?", "the 25.05 channel"], "25.05"),
        (['my stateVersion is "23.11"'], ""),
    ],
)
def test_the_release(messages, release):
    assert read_clues(messages).release == release


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("`home-manager switch --flake ~/dots#ada@pc` fails", Command("home", "ada@pc")),
        ("nixos-rebuild switch --flake .#$(hostname)", Command("nixos", None)),
        ("nix build works, but nix develop .#ci doesn't.", Command("develop", "ci")),
        ("nix run nixpkgs#hello", None),
        ("nix run home-manager -- switch --flake .#bob", Command("home", "bob")),
    ],
)
def test_the_command(text, command):
    assert read_clues([text]).command == command


def test_each_default_has_its_releases():
    found = {
        name: registry.at_release(name, registry.DEFAULTS[name], "25.05")
        for name in registry.RELEASED
    }
    assert found == {
        "nixpkgs": "https://channels.nixos.org/nixos-25.05/nixexprs.tar.xz",
        "home-manager": "github:nix-community/home-manager/release-25.05",
        "nix-darwin": "github:nix-darwin/nix-darwin/nix-darwin-25.05",
    }


@pytest.mark.parametrize(
    ("code", "roles"),
    [
        ("{ config, pkgs, ... }: { boot.loader.grub.enable = true; }", ("nixos",)),
        ("{ pkgs, ... }: { home-manager.users.a.home.packages = [ ]; boot.x = 1; }", ("nixos",)),
        ("homebrew.casks = [ ];", ("darwin",)),
        ("\ufeff# boot.x = 1\r\nhome.file.a.text = ''networking.x = 1'';", ("home",)),
        ("programs.zsh.enable = true;", ("nixos", "home")),
        ("{ lib, stdenv, withX ? true }: stdenv.mkDerivation { }", ("package",)),
        ("{ pkgs ? import <nixpkgs> { } }: pkgs.mkShell { }", ("call",)),
        ("self: super: { }", ("overlay",)),
        ('inputs = { nixpkgs.url = "github:o/r"; };', ()),
        ('inputs.a.url = "github:o/r";', ()),
    ],
)
def test_a_files_role(code, roles):
    assert nix_files.roles("x.nix", code, Clues()) == roles


def test_a_misspelt_import_gets_no_stand_in_and_a_named_file_moves_to_its_folder():
    texts = {"flake.nix": "[ ./hom.nix ./a/b.nix (import ./c { }) ]", "home.nix": "", "b.nix": ""}
    arranged = arrange(texts, Clues())
    assert (arranged.places["b.nix"], arranged.stand_ins) == (
        "a/b.nix",
        {"c/default.nix": "function"},
    )


def test_unnamed_blocks_fill_imports_from_the_top():
    home, git = "{ imports = [ ./git.nix ./zsh.nix ]; home.a = 1; }", "{ programs.git.a = 1; }"
    texts = {"flake.nix": "[ ./home.nix ]", "pasted-1-2.nix": home, "pasted-1-3.nix": git}
    assert [*arrange(texts, Clues()).places.values()] == ["flake.nix", "home.nix", "git.nix"]


PIECES = ["./", "../", "/etc/nixos/", "a", "b", ".nix", "/", " ", "import ", "{", "}", ";", ".git"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), max_size=3))
def test_no_file_is_lost_or_lies_under_another(codes):
    texts = {f"pasted-1-{number}.nix": code for number, code in enumerate(codes)}
    arranged = arrange(texts, Clues())
    paths = [*arranged.places.values(), *arranged.stand_ins]
    assert len(set(paths)) == len(texts) + len(arranged.stand_ins)
    assert not any(other.startswith(f"{path}/") for path in paths for other in paths)
    assert not any(path.startswith("/") or ".git" in path.split("/") for path in paths)
