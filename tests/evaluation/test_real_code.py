"""Against the real Home Manager, flake-parts and module system, from a folder."""

import pytest

from genie_agent.core.text import code_block
from support.registry import HOME, REAL, real_flakes, serve_registry

pytestmark = pytest.mark.needs_real_nix


async def test_each_flake_is_sound_and_a_fault_in_it_is_found_in_the_askers_file(
    evaluate, site, forge
):
    faults = [
        ("home.nix", "home.packages", "home.pakages", "`home.pakages' does not exist"),
        ("web.nix", "hostName", "hostname", "`networking.hostname' does not exist"),
        ("flake.nix", "pkgs.zlib", "config.packages.default", "infinite recursion"),
        ("flake.nix", "[ zlib ]", "[ zlibb ]", "undefined variable 'zlibb'"),
    ]
    flakes = real_flakes(serve_registry(site, forge, REAL))
    for (attribute, files), (name, old, new, error) in zip(flakes.items(), faults, strict=True):
        sound = await evaluate(site.flake("", files))
        assert (sound.attribute, sound.result.exit) == (attribute, 0), sound.result.stderr_tail
        broken = await evaluate(site.flake("", files | {name: files[name].replace(old, new)}))
        assert error in broken.result.stderr_tail
        assert name in broken.result.stderr_tail


async def test_pasted_modules_get_the_real_errors_and_none_from_stand_ins(genie, site, forge):
    serve_registry(site, forge, REAL)
    cases = {
        HOME: "",
        HOME.replace("htop", "htopp"): "undefined variable 'htopp'",
        'programs.git = { enable = true; userName = "Ada"; };': "has been renamed",
        "system.defaults.dock.autohid = true;": "`system.defaults.dock.autohid' does not exist",
        'networking.hostName = "web";': "",
    }
    for number, (code, said) in enumerate(cases.items()):
        result = (await genie.ask(code_block(code, "nix"), f"t{number}")).evidence[0].result
        assert said in result.stderr_tail if said else (result.exit, result.stderr_tail) == (0, "")
