"""Programs' packages, and packages that nixpkgs refuses, in its own words."""

import pytest

from support.repairs import is_never_certain, repaired, tiers

HOME = {"file": "a.nix", "role": "home"}
REFUSING = "Refusing to evaluate package '%s' in nixpkgs/pkgs/a/package.nix:9 because it "
UNFREE = REFUSING % "python3.13-cuda-1.2" + "has an unfree license (‘unfree’)\n"
PREDICATE = """  { nixpkgs.config.allowUnfreePredicate = pkg: builtins.elem (lib.getName pkg) [
      "cuda"
    ];
  }"""
LIST = '  { nixpkgs.config.allowUnfreePackages = [ "cuda" ]; }'
INSECURE = REFUSING % "openssl-1.1.1w" + "is marked as insecure\n\nKnown issues:\n - It is old."
PROGRAMS = [
    ("{ pkgs, ... }: { packages = with pkgs; [ »%s ]; }", "undefined variable 'mogrify'"),
    ("{ pkgs, ... }: { packages = [ »pkgs.%s ]; }", "attribute 'mogrify' missing"),
]


def index(*packages):
    return lambda about: list(packages) if about == "mogrify" else None


@pytest.mark.parametrize(("code", "error"), PROGRAMS)
def test_the_index_names_a_programs_package(code, error):
    fixed = repaired(code % "mogrify", error, fact=index("imagemagick", "perlPackages.Magick"))
    assert fixed == code.replace("»", "") % "imagemagick"


@pytest.mark.parametrize(("code", "error"), PROGRAMS)
def test_several_packages_with_the_program_are_choices(code, error):
    fact = index("imagemagick", "graphicsmagick")
    assert len(tiers(code % "mogrify", error, fact=fact)[0]) == 2
    assert is_never_certain(code % "mogrify", error, fact=fact)


@pytest.mark.parametrize("advice", [PREDICATE, LIST])
def test_an_unfree_package_is_allowed_by_the_name_that_nixpkgs_advises(advice):
    allowed = 'allowUnfreePredicate = pkg: builtins.elem (lib.getName pkg) [ "cuda" ];'
    assert f"nixpkgs.config.{allowed}" in repaired("{ lib, ... }: { }", UNFREE + advice, **HOME)


def test_an_insecure_package_is_allowed_in_that_version_where_nixpkgs_is_imported():
    code = "import <nixpkgs> { %s}"
    allowed = 'config.permittedInsecurePackages = [ "openssl-1.1.1w" ]; '
    assert repaired(code % "", INSECURE) == code % allowed


@pytest.mark.parametrize(
    ("setting", "error", "name"),
    [
        ("permittedInsecurePackages =", INSECURE, "openssl-1.1.1w"),
        ("allowUnfreePackages =", UNFREE + LIST, "cuda"),
        ("allowUnfreePredicate = p: builtins.elem p.pname", UNFREE + PREDICATE, "cuda"),
    ],
)
def test_the_askers_own_list_grows(setting, error, name):
    code = f'{{ nixpkgs.config.{setting} [ "a" %s]; }}'
    assert repaired(code % "", error, **HOME) == code % f'"{name}" '
