import pytest

from support.repairs import is_never_certain, repaired, tiers

MODULE = "{ pkgs, ... }: { %s }"
FLAKE = '{ inputs.nixpkgs.url = "u"; inputs.nur.url = "v"; outputs = %s; }'


def undefined(name):
    return f"undefined variable '{name}'"


@pytest.mark.parametrize(
    ("name", "broken", "sound"),
    [
        ("True", "{ a = »True; }", "{ a = true; }"),
        (
            "HOME",
            "{ a = ''${»HOME}''; b = \"${HOME}\"; }",
            "{ a = ''''${HOME}''; b = \"\\${HOME}\"; }",
        ),
        ("v", "{ v = 1; a = »v; }", "rec { v = 1; a = v; }"),
        ("version", "rec { verson = 1; a = »version; }", "rec { version = 1; a = version; }"),
        ("n-1", "n: »n-1", "n: n - 1"),
        ("A_PAHT", "A_PATH: ''${»A_PAHT}${A_PATH}''", "A_PATH: ''${A_PATH}${A_PATH}''"),
        (
            "zlib",
            "{ lib }: { buildInputs = [ »zlib ]; }",
            "{ lib, zlib }: { buildInputs = [ zlib ]; }",
        ),
        ("lib", "{ pkgs, ... }: »lib.mkIf", "{ pkgs, lib, ... }: lib.mkIf"),
        ("lib", "{\n  pkgs,\n  ...\n}: »lib.a", "{\n  pkgs,\n  lib,\n  ...\n}: lib.a"),
        ("pkgs", "{ a = »pkgs.b; }", "{ pkgs, ... }:\n{ a = pkgs.b; }"),
        ("pkgs", "{ pkg, ... }: »pkgs.a", "{ pkgs, ... }: pkgs.a"),
        ("zlib", "{ stdenv }: stdenv.f [ »zlib ]", "{ stdenv, zlib }: stdenv.f [ zlib ]"),
        ("mkIf", "{ lib, ... }: »mkIf true", "{ lib, ... }: lib.mkIf true"),
        ("readFile", "»readFile ./a", "builtins.readFile ./a"),
        ("pgks", MODULE % "a = with »pgks; [ b ];", MODULE % "a = with pkgs; [ b ];"),
        ("jq", MODULE % "packages = [ »jq fd ];", MODULE % "packages = with pkgs; [ jq fd ];"),
        ("zsh", MODULE % "shell = »zsh;", MODULE % "shell = pkgs.zsh;"),
        ("vim", MODULE % "EDITOR = »vim;", MODULE % 'EDITOR = "vim";'),
    ],
)
def test_an_undefined_variable(name, broken, sound):
    assert repaired(broken, undefined(name)) == sound


@pytest.mark.parametrize(
    ("word", "meant"), [("htopp", "htop"), ("hotp", "htop"), ("rg", "ripgrep")]
)
def test_a_package_under_with(word, meant):
    code, names = MODULE % "packages = with pkgs; [ %s ];", ["btop", "htop", "ripgrep"]
    fact = [names] + [[]] * 6
    assert repaired(code % f"»{word}", undefined(word), fact=fact) == code % meant


@pytest.mark.parametrize(("word", "near"), [("htop", "btop"), ("nodejs_18", "nodejs_28")])
def test_another_real_name_is_no_typo(word, near):
    error = f"attribute '{word}' missing\n  Did you mean {near}?"
    assert is_never_certain(MODULE % f"a = »pkgs.{word};", error)


def test_a_shell_variable_where_no_shell_reads_it_is_not_surely_one():
    assert is_never_certain(MODULE % 'homeDirectory = "/home/${»USER}";', undefined("USER"))


def test_an_override_is_not_silenced_by_an_ellipsis():
    files = {"a.nix": "»{ withTls ? false }: 1", "b.nix": "a: a.override { enableTls = true; }"}
    assert is_never_certain(files, "function 'f' called with unexpected argument 'enableTls'")


def test_a_sum_is_not_turned_into_text():
    assert tiers("a: b: »a + b", "cannot add a string to an integer") == []


def test_two_near_names_are_rivals():
    error = "attribute 'helo' missing\n  Did you mean one of hello or help?"
    assert len(tiers(MODULE % "a = »pkgs.helo;", error)[0]) == 2


@pytest.mark.parametrize(
    "code", ["username = »username;", "a = »myUser;", "a = »cfg.user;", 'a = "${»hostname}";']
)
def test_what_looks_like_a_variable_is_not_surely_a_string(code):
    name = code.partition("»")[2].rstrip('}";').partition(".")[0]
    assert is_never_certain(MODULE % code, undefined(name))


@pytest.mark.parametrize(
    ("error", "broken", "sound"),
    [
        (undefined("nur"), "{ self }: »nur", "{ self, nur }: nur"),
        (undefined("inputs"), "{ self, ... }: »inputs", "{ self, ... }@inputs: inputs"),
        (
            "function 'outputs' called with unexpected argument 'nur'",
            "»{ self }: 1",
            "{ self, ... }: 1",
        ),
        (
            "cannot find flake 'flake:nixpgks' in the flake registries",
            "{ nixpgks }: nixpgks",
            "{ nixpkgs }: nixpkgs",
        ),
        (
            "attribute 'currentSystem' missing",
            "{ nixpkgs }: system: import nixpkgs { }",
            "{ nixpkgs }: system: import nixpkgs { inherit system; }",
        ),
        (
            "attribute 'hello' missing",
            "{ nixpkgs }: »nixpkgs.legacyPackages.hello",
            "{ nixpkgs }: nixpkgs.legacyPackages.x86_64-linux.hello",
        ),
    ],
)
def test_a_flakes_outputs(error, broken, sound):
    assert repaired({"flake.nix": FLAKE % broken}, error) == FLAKE % sound


@pytest.mark.parametrize(
    ("error", "broken", "sound"),
    [
        ("cannot coerce an integer to a string: 1", '"a»${n}"', '"a${toString n}"'),
        (
            "cannot coerce a float to a string",
            'let v = 1.10; in "»${v}"',
            'let v = "1.10"; in "${v}"',
        ),
        ("cannot coerce a list to a string", "»[ a ] + b", "[ a ] ++ b"),
        ("value is a set while a list was expected", "»{ } ++ b", "{ } // b"),
        ("expected a list but found a path: /a", "{ imports = ./a; }", "{ imports = [ ./a ]; }"),
        ("expected a set but found a function", "[ a.override { } b ]", "[ (a.override { }) b ]"),
        (
            "infinite recursion encountered",
            "final: prev: { a = final.a; }",
            "final: prev: { a = prev.a; }",
        ),
        ("attribute 'a' already defined at a.nix:1:3", "{ a = 1; »a = 1; }", "{ a = 1; }"),
        (
            "attribute 'a' already defined at a.nix:1:3",
            "{ a = [ b ]; »a = [ c ]; }",
            "{ a = [ b c ]; }",
        ),
        (
            'lib.customisation.callPackageWith: Function called without required argument "x"',
            "{ a, »x }: a",
            "{ a }: a",
        ),
        ("'exa' has been renamed to/replaced by 'eza'", "[ pkgs.exa ]", "[ pkgs.eza ]"),
    ],
)
def test_types_and_calls(error, broken, sound):
    assert repaired(broken, error) == sound


def test_doing_without_a_removed_package_is_only_offered():
    error = "'neofetch' has been removed because it is unmaintained upstream."
    assert tiers("[ pkgs.neofetch ]", error)
    assert is_never_certain("[ pkgs.neofetch ]", error)


@pytest.mark.parametrize(
    ("error", "written"),
    [
        ("path 'host.nix' does not exist", "./host.nix"),
        ("getting status of 'hosts/hots.nix': No such file or directory", "./hosts/hots.nix"),
        (
            "access to absolute path '/etc/nixos/hosts/host.nix' is forbidden",
            "/etc/nixos/hosts/host.nix",
        ),
    ],
)
def test_a_wrong_path(error, written):
    files = {"a.nix": f"[ {written} ]", "hosts/host.nix": "{ }"}
    assert repaired(files, error) == "[ ./hosts/host.nix ]"


def test_another_hosts_file_is_not_surely_the_missing_one():
    files = {"a.nix": "[ ./disks.nix ]", "b/default.nix": "[ ./disks.nix ]", "b/disks.nix": "{ }"}
    assert is_never_certain(files, "path 'disks.nix' does not exist")


def test_an_input_with_a_nixpkgs_of_its_own_is_made_to_follow():
    error, inputs = "attribute 'f' missing\n  at nur/a.nix:1:1:", ["nixpkgs", "nur", "nur/nixpkgs"]
    text = repaired({"flake.nix": FLAKE % "_: 1"}, error, inputs=inputs)
    assert 'inputs.nur.inputs.nixpkgs.follows = "nixpkgs";' in text


def test_a_sibling_is_no_slip():
    assert is_never_certain("hostA: [ hostA »hostB ]", undefined("hostB"))
    files = {"a.nix": "[ ./h/a/disks.nix ]", "h/a/x.nix": "{ }", "h/b/disks.nix": "{ }"}
    assert is_never_certain(files, "path 'h/a/disks.nix' does not exist")


def test_code_for_several_systems_is_not_surely_pinned_to_one():
    outputs = "_: let p = import nixpkgs { }; in { x86_64-linux = p; aarch64-darwin = p; }"
    assert is_never_certain({"flake.nix": FLAKE % outputs}, "attribute 'currentSystem' missing")


def test_a_package_output_is_never_a_string():
    outputs = "_: { packages.x86_64-linux.tool = »helo; }"
    assert tiers({"flake.nix": FLAKE % outputs}, undefined("helo")) == []
