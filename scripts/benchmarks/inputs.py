"""A new thread's evaluation of a flake with a 40,000-file input, beside bare Nix."""

import json
import os
import statistics
import subprocess
import time

from report import Row

from genie_agent.cli.snapshot import pack_flake
from genie_agent.root.evaluation import nar
from genie_agent.wire import blocking
from support.forge import Forge
from support.model import ScriptedModel
from support.newer_nix import DEBIAN_13, newer_nix_folder
from support.site import Site

ROUNDS = 11
FILES = 40_000


def timed_ms(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000


def publish_input(site, forge):
    """Returns the flake's declaration of it, and its lock."""
    files = {f"{n % 200}/{n}.nix": f"{n}\n" * 100 for n in range(FILES)}
    folder = site.flake("value = 1;", files, name="large")
    packed = subprocess.check_output(["tar", "-czC", site.folder, "large"])
    forge.files["/large.tar.gz"] = packed
    original = {"type": "tarball", "url": f"{forge.url}/large.tar.gz"}
    node = {
        "original": original,
        "locked": original | {"narHash": nar.sri(nar.nar_digest(folder)[0])},
    }
    lock = {
        "nodes": {"root": {"inputs": {"large": "large"}}, "large": node},
        "root": "root",
        "version": 7,
    }
    return f'inputs.large.url = "{original["url"]}";', json.dumps(lock)


def measure_with(path):
    site = Site(ScriptedModel().url)
    forge = Forge(site.folder / "forge")
    site.env["PATH"] = path
    site.configure(net={"allow": [forge.address]})
    declaration, lock = publish_input(site, forge)

    def flake(number):
        """No two are alike, so no result is cached."""
        outputs = f"outputs = {{ self, large }}: {{ a = large.value + {number}; }};"
        return site.flake("", {"flake.nix": f"{{ {declaration} {outputs} }}", "flake.lock": lock})

    def bare(folder, home):
        options = ["--extra-experimental-features", "nix-command flakes", "--offline"]
        command = ["nix", "eval", *options, "--store", home / "store", f"path:{folder}#a"]
        env = {
            "PATH": path,
            "HOME": str(home),
            "USER": "bench",
            "NIX_CONFIG": "build-users-group =",
        }
        subprocess.run(command, env=env, check=True, capture_output=True)

    def genie(packed):
        assert (
            blocking.call(str(site.run_dir / "root.sock"), "evaluate", {"flake": packed})["exit"]
            == 0
        )

    try:
        site.up()
        genie(pack_flake(f"{flake(0)}#a", None))
        fresh = timed_ms(bare, flake(0), site.folder / "home")
        ours, warm = [], []
        for number in range(1, ROUNDS + 1):
            ours.append(timed_ms(genie, pack_flake(f"{flake(number)}#a", None)))
            warm.append(timed_ms(bare, flake(number), site.folder / "home"))
        assert len(forge.downloads) == 2, "Genie and bare Nix each download it once"
        version = subprocess.check_output(
            ["nix", "--version"], env={"PATH": path}, text=True
        ).split()[-1]
    finally:
        site.close()
    ours, warm, name = (
        statistics.median(ours),
        statistics.median(warm),
        f"Nix {version}, large input",
    )
    return [
        Row(f"{name} (bare and warm)", ours, warm, "ms", 1.5 + 20 / warm),
        Row(f"{name} (a fresh store)", ours, fresh, "ms", 1 / 20),
    ]


def measure():
    paths = [os.environ["PATH"]]
    paths += [f"{newer_nix_folder()}:{paths[0]}"] if DEBIAN_13.exists() else []
    return [row for path in paths for row in measure_with(path)]
