"""What scripts/test unpacks: two versions of Nix, and a whole Debian 13."""

from pathlib import Path

_CACHE = (Path(__file__).parents[2] / ".cache").resolve()

DEBIAN_13 = _CACHE / "debian13"
# Each version's folder for PATH.
NIX_FOLDERS = {"2.26": _CACHE / "nix-trixie/bin", "2.34": _CACHE / "nix-forky/bin"}
