"""Evaluating and repairing real flakes through the daemon, beside bare `nix eval`."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import time
from functools import partial

from installation import Genie
from report import Row, elapsed_ms

from genie_agent.score.breakage import faults
from support.forge import Forge
from support.newer_nix import NIX_FOLDERS
from support.registry import REAL, real_flakes, serve_registry

ROUNDS = 7
FORCED = {
    "homeConfigurations": ".activationPackage",
    "nixosConfigurations": ".config.system.build.toplevel",
}


def measure_with(version, path):
    genie = Genie()
    site = genie.site
    forge = Forge(site.folder / "forge")
    site.env["PATH"] = path
    site.configure(net={"allow": [forge.address]})
    flakes = real_flakes(serve_registry(site, forge, REAL))
    settings = ["experimental-features = nix-command flakes", f"store = {site.folder}/store"]
    env = {"PATH": path, "HOME": str(site.folder / "home"), "USER": "bench"}
    env["NIX_CONFIG"] = "\n".join([*settings, "build-users-group =", "substituters ="])
    nix = partial(subprocess.run, env=env, check=True, capture_output=True)

    def compare(attribute, files):
        folder = site.flake("", files, name=attribute.partition(".")[0])
        nix(["nix", "flake", "lock", f"path:{folder}"])
        target = f"path:{folder}#{attribute}{FORCED.get(folder.name, '')}.drvPath"

        def one_round(number):
            """No two are alike, so no result is cached. Genie is not told the output."""
            (folder / "flake.nix").write_text(f"{files['flake.nix']}# {number}\n")
            ours = elapsed_ms(lambda: site.run("eval", folder).check_returncode())
            return ours, elapsed_ms(lambda: nix(["nix", "eval", target]))

        _, *rounds = map(one_round, range(ROUNDS + 1))
        ours, bare = map(statistics.median, zip(*rounds, strict=True))
        name = f"`{attribute}`, Nix {version}"
        yield Row(f"Evaluating {name}", ours, bare, "ms", 1.2 + 100 / bare)

        def repair_ms(fault):
            # The comment keeps the mended files from being ones whose result is cached.
            (folder / fault.path).write_text(f"# {fault.kind}\n{fault.text}")
            started = time.perf_counter()
            outcome = json.loads(site.run("fix", folder, "--json").stdout)["outcome"]
            elapsed = (time.perf_counter() - started) * 1000
            (folder / fault.path).write_text(files[fault.path])
            return None if outcome == "sound" else elapsed

        times = list(filter(None, map(repair_ms, faults(files, random.Random(0)))))
        ours = statistics.median(times)
        yield Row(f"Repairing it: {len(times)} generated faults", ours, bare, "ms", 4 + 500 / bare)

    with genie, contextlib.closing(forge):
        return [row for attribute, files in flakes.items() for row in compare(attribute, files)]


def measure():
    if not REAL:
        print("Left out: GENIE_REAL_NIX names no folder of real Nix code.")
        return []
    paths = {version: f"{folder}:{os.environ['PATH']}" for version, folder in NIX_FOLDERS.items()}
    return [row for version, path in paths.items() for row in measure_with(version, path)]
