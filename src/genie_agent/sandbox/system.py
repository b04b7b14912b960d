"""Finds the host's programs."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from genie_agent.core.errors import Refused

# The interpreter behind any venv. The worker needs only its standard library.
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()

# Current nixpkgs aborts below this.
OLDEST_NIX = (2, 18)


def own_nix_folder() -> Path:
    """Where `genie install-nix` puts a Nix: in the venv, so that units find it as shells do."""
    return Path(os.environ.get("GENIE_OWN_NIX") or Path(sys.prefix, "nix"))


def find_program(name: str) -> Path | None:
    """Where `name` is, without links. Genie's own Nix stands in for a missing or old one."""
    found = _find_on(name, os.environ.get("PATH"))
    own = own_nix_folder() / "bin/nix"
    if name == "nix" and os.path.exists(own) and not (found and reads_nixpkgs(found)):
        return own.resolve()
    return found


def require_program(name: str) -> Path:
    if program := find_program(name):
        return program
    raise Refused("unavailable", f"{name} is not installed on Genie's host.")


@functools.cache
def reads_nixpkgs(nix: Path) -> bool:
    """Lix and Determinate Nix also end the first line with a version that compares so."""
    said = subprocess.run([nix, "--version"], capture_output=True, env={}, check=False).stdout
    version = re.search(rb"\) (\d+)\.(\d+)", said)
    return version is not None and tuple(map(int, version.groups())) >= OLDEST_NIX


@functools.cache
def _find_on(name: str, search_path: str | None) -> Path | None:
    found = shutil.which(name, path=search_path)
    return Path(found).resolve() if found else None
