"""Each command's wall time with the daemons up, beside a bare Python start."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from report import Row

from support.model import ScriptedModel
from support.site import Site

ROUNDS = 11
GENIE = Path(sys.executable).with_name("genie")


def median_ms(command, env=None):
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        subprocess.run(command, env=env, input=b"", capture_output=True, check=True)
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


def measure():
    site = Site(ScriptedModel().url)
    small = site.flake("a = 1;")
    large = site.flake("a = 1;", {f"{n % 50}/{n}.nix": "1\n" * 1000 for n in range(5000)}, "large")
    commands = {
        "--help": ["--help"],
        "status": ["status"],
        "recall": ["recall", "infinite recursion"],
        "redact": ["redact"],
        "ask": ["ask", "Why?"],
        "ask --flake": ["ask", "Why?", "--flake", f"{small}#a"],
        "eval": ["eval", f"{small}#a"],
        "eval, 5,000 files": ["eval", f"{large}#a"],
    }
    try:
        site.up()
        bare = median_ms([sys.executable, "-c", ""])
        return [
            Row(f"`genie {name}` (bare Python)", median_ms([GENIE, *words], site.env), bare, "ms")
            for name, words in commands.items()
        ]
    finally:
        site.close()
