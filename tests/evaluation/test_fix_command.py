"""`genie fix`, with real Nix and no daemon."""

import json
import subprocess

import pytest

from support.registry import HOME, serve_registry

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def fix(site):
    def fix(*arguments):
        return site.run("fix", *map(str, arguments))

    return fix


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def test_write_repairs_several_faults_and_keeps_the_rest(site, forge, fix):
    serve_registry(site, forge)
    sound = HOME.replace("}\n", f'  programs.git.userName = "{TOKEN}";\n}}\n').replace("\n", "\r\n")
    home = site.folder / "home.nix"
    home.write_bytes(
        sound.replace("htop", "hotp")
        .replace(f'{TOKEN}";', f'{TOKEN}"')
        .replace("userName", "username")
        .encode()
    )
    home.chmod(0o640)
    done = fix(home, "--write")
    assert (done.returncode, home.read_bytes().decode()) == (0, sound)
    assert home.stat().st_mode & 0o777 == 0o640
    assert TOKEN not in done.stdout + done.stderr


def test_the_diff_alone_goes_to_standard_output_and_applies(site, fix):
    flake = site.flake("a = { b = 1; c = b; };")
    done = fix(f"{flake}#a")
    assert "Fix verified" in done.stderr
    subprocess.run(["patch", "-p1"], input=done.stdout, text=True, cwd=flake, check=True)
    assert json.loads(fix(f"{flake}#a", "--json").stdout)["outcome"] == "sound"


@pytest.mark.parametrize(
    ("code", "outcome", "choices"),
    [("a = 1; a = 2;", "choices", 2), ('a = [ True (throw "left") ];', "unfixed", 0)],
)
def test_nothing_is_written_unless_it_is_verified(site, fix, code, outcome, choices):
    flake = site.flake(code)
    before = (flake / "flake.nix").read_text()
    done = fix(f"{flake}#a", "--write", "--json")
    said = json.loads(done.stdout)
    assert list(said) == ["outcome", "cause", "diff", "choices"]
    assert (done.returncode, said["outcome"], said["diff"]) == (1, outcome, "")
    assert len(said["choices"]) == choices
    assert (flake / "flake.nix").read_text() == before


def test_the_effect_of_git_add_is_tested(site, fix):
    flake = site.flake("a = import ./new.nix;")
    git(flake, "init")
    git(flake, "add", ".")
    (flake / "new.nix").write_text("1")
    said = json.loads(fix(f"{flake}#a", "--json").stdout)
    assert (said["outcome"], said["diff"]) == ("verified", "")
    assert "`git add new.nix`" in said["cause"]
    (flake / "new.nix").write_text('throw "no"')
    assert json.loads(fix(f"{flake}#a", "--json").stdout)["outcome"] == "unfixed"


def test_a_wrong_output_name_gets_the_right_command(site, fix):
    flake = site.flake("nixosConfigurations.laptop = { a = 1; };")
    assert "`nixos-rebuild switch --flake .#laptop`" in fix(f"{flake}#latpop").stderr


def test_the_bundled_example_is_repaired(fix, request):
    said = json.loads(fix(f"path:{request.config.rootpath}/scripts/example", "--json").stdout)
    assert (said["outcome"], len(said["cause"].splitlines())) == ("verified", 3)


def test_a_file_that_the_output_does_not_use_is_left_alone(site, fix):
    gone = """{ new = 1; old = throw "'old' has been renamed to/replaced by 'new'"; }"""
    files = dict.fromkeys(["used.nix", "other.nix"], "pkgs: [ pkgs.old ]")
    done = fix(f"{site.flake(f'a = import ./used.nix {gone};', files)}#a")
    assert "+pkgs: [ pkgs.new ]" in done.stdout
    assert "other.nix" not in done.stdout


@pytest.mark.parametrize(("result", "outcome"), [("1", "verified"), ("m ? old", "choices")])
def test_a_warnings_cure_is_proven_by_the_same_result(site, fix, result, outcome):
    warning = (
        "warning: The option `old' defined in `${toString ./m.nix}' has been renamed to `new'."
    )
    code = f'a = let m = import ./m.nix; in (if m ? old then builtins.trace "{warning}" else x: x)'
    flake = site.flake(f"{code} ({result});", {"m.nix": "{ old = 1; }"})
    assert json.loads(fix(f"{flake}#a", "--json").stdout)["outcome"] == outcome


def test_a_step_that_a_later_one_makes_needless_is_taken_back(site, fix):
    call = "a = import ./m.nix { config.lib.file.x = 1; lib = { }; };"
    flake = site.flake(call, {"m.nix": "{ config, ... }:\nlib.file.x\n"})
    done = fix(f"{flake}#a", "--write")
    assert (flake / "m.nix").read_text() == "{ config, ... }:\nconfig.lib.file.x\n"
    assert "header" not in done.stderr


def test_line_numbers_are_those_of_the_file_as_it_was(site, fix):
    flake = site.flake("b = 1;\n    b = 1;\n    a = True;")
    assert "`flake.nix:5`: Nix writes" in fix(f"{flake}#a").stderr
