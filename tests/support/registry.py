"""Serves nixpkgs and Home Manager from a forge: small stand-ins, or the real ones from a folder."""

import io
import os
import tarfile
from functools import cache
from pathlib import Path

SMALL = Path(__file__).with_name("small_nix")
# Holds nixpkgs, home-manager, flake-parts and the like, each with inputs that need no internet.
REAL = os.environ.get("GENIE_REAL_NIX")


@cache
def archive(folder):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        tar.add(folder, "source")
    return packed.getvalue()


def serve_registry(site, forge, top=SMALL):
    """Returns each one's address."""
    urls = {}
    for folder in Path(top).iterdir():
        path = f"/nixos-unstable/{folder.name}.tar.gz"
        forge.files[path], urls[folder.name] = archive(folder), forge.url + path
    site.configure(eval={"registry": {name.replace(".", "-"): url for name, url in urls.items()}})
    return urls
