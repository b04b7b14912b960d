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


HOME = """{ config, pkgs, ... }:
{
  home.username = "ada";
  home.homeDirectory = "/home/ada";
  home.stateVersion = "26.05";
  home.packages = with pkgs; [ htop ];
}
"""


def real_flakes(urls):
    """The shapes that people use, each as its files."""

    def flake(outputs, **inputs):
        lines = [f'inputs.nixpkgs.url = "{urls["nixpkgs"]}";']
        for name, (own, followed) in inputs.items():
            name = name.replace("_", "-")
            source = (
                f'follows = "{followed}"' if followed == "nixpkgs" else f'url = "{urls[followed]}"'
            )
            lines += [f'inputs.{name} = {{ url = "{urls[name]}"; inputs.{own}.{source}; }};']
        return {
            "flake.nix": "\n".join(
                ["{", *lines, f"outputs = inputs: with inputs;\n{outputs};", "}\n"]
            )
        }

    home = """{ homeConfigurations.ada = home-manager.lib.homeManagerConfiguration {
      pkgs = nixpkgs.legacyPackages.x86_64-linux;
      modules = [ ./home.nix { manual.manpages.enable = false; } ];
    }; }"""
    system = """{ nixosConfigurations.web = nixpkgs.lib.nixosSystem {
      system = "x86_64-linux";
      modules = [ ./web.nix ];
    }; }"""
    parts = """flake-parts.lib.mkFlake { inherit inputs; } {
      systems = [ "x86_64-linux" ];
      perSystem = { pkgs, config, ... }: { packages.default = pkgs.zlib; };
    }"""
    utils = """flake-utils.lib.eachDefaultSystem (system: {
      devShells.default = with nixpkgs.legacyPackages.${system}; mkShell { packages = [ zlib ]; };
    })"""
    return {
        "homeConfigurations.ada": flake(home, home_manager=("nixpkgs", "nixpkgs"))
        | {"home.nix": HOME},
        "nixosConfigurations.web": flake(system) | {"web.nix": '{ networking.hostName = "web"; }'},
        "packages.x86_64-linux.default": flake(parts, flake_parts=("nixpkgs-lib", "nixpkgs.lib")),
        "devShells.x86_64-linux.default": flake(utils, flake_utils=("systems", "systems")),
    }
