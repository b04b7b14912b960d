"""A new thread's evaluation of a flake with a 40,000-file input, beside bare Nix."""

import contextlib
import json
import os
import statistics
import subprocess
from functools import partial

from installation import Genie
from report import Row, elapsed_ms

from genie_agent.cli.snapshot import pack_flake
from genie_agent.root.evaluation import nar
from support.forge import Forge
from support.newer_nix import NIX_FOLDERS

ROUNDS = 11
FILES = 40_000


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
    genie = Genie()
    site = genie.site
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

    def genie_ms(number):
        request = {"flake": pack_flake(f"{flake(number)}#a", None)}
        return elapsed_ms(lambda: succeeded(genie.call("evaluate", request)))

    def bare_ms(number):
        return elapsed_ms(partial(bare, flake(number), site.folder / "home"))

    with genie, contextlib.closing(forge):
        genie_ms(0)
        fresh = bare_ms(0)
        rounds = [(genie_ms(number), bare_ms(number)) for number in range(1, ROUNDS + 1)]
    assert len(forge.downloads) == 2, "Genie and bare Nix each download it once"
    ours, warm = map(statistics.median, zip(*rounds, strict=True))
    version = subprocess.check_output(["nix", "--version"], env={"PATH": path}, text=True)
    name = f"Nix {version.split()[-1]}"
    return [
        Row(f"{name}, beside a warm store", ours, warm, "ms", 1.5 + 20 / warm),
        Row(f"{name}, beside a fresh store", ours, fresh, "ms", 1 / 20),
    ]


def succeeded(result):
    assert result["exit"] == 0, result


def measure():
    paths = [f"{folder}:{os.environ['PATH']}" for folder in NIX_FOLDERS.values()]
    return [row for path in paths for row in measure_with(path)]
