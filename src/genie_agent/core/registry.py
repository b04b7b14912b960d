"""What stands in for `<nixpkgs>` and for inputs without a url, at the release that is asked for."""

from collections.abc import Mapping

import re2

DEFAULTS = {
    "nixpkgs": "https://channels.nixos.org/nixos-unstable/nixexprs.tar.xz",
    "home-manager": "github:nix-community/home-manager",
    "nix-darwin": "github:nix-darwin/nix-darwin",
    "nixos-hardware": "github:NixOS/nixos-hardware",
    "flake-parts": "github:hercules-ci/flake-parts",
    "flake-utils": "github:numtide/flake-utils",
}

# The start of the branch for each release.
RELEASED = {"nixpkgs": "nixos-", "home-manager": "release-", "nix-darwin": "nix-darwin-"}
_BRANCH = re2.compile(
    r"\b(?:(?:nixos|nixpkgs)-unstable|(?:nixos|release|nix-darwin)-\d\d\.\d\d|master)\b"
)
_BARE_REPOSITORY = re2.compile(r"((?:github|gitlab|sourcehut):[^/]+/[^/?]+)(\?.*)?")
_NIXPKGS_CHANNEL = re2.compile(r"(?:nixos|nixpkgs|unstable|stable)(?:-unstable|-stable|-small)*")
_INDIRECT = re2.compile(r"(?:flake:)?([A-Za-z][\w-]*)(?:/([\w./-]+))?")


def entry_for_channel(registry: Mapping[str, str], channel: str) -> str | None:
    """People give their channels many names."""
    if channel in registry:
        return channel
    return (
        "nixpkgs" if _NIXPKGS_CHANNEL.fullmatch(channel) else {"darwin": "nix-darwin"}.get(channel)
    )


def at_release(name: str, reference: str, release: str) -> str | None:
    """None if the reference shows no way to name one."""
    return on_branch(reference, RELEASED[name] + release)


def on_branch(reference: str, branch: str) -> str | None:
    if found := _BRANCH.search(reference):
        return reference[: found.start()] + branch + reference[found.end() :]
    if bare := _BARE_REPOSITORY.fullmatch(reference):
        return f"{bare[1]}/{branch}{bare[2] or ''}"
    is_bare_git = reference.startswith("git+") and "?" not in reference
    return f"{reference}?ref={branch}" if is_bare_git else None


def indirect(url: str) -> tuple[str, str] | None:
    """The entry and the branch of a url such as `nixpkgs/nixos-24.11`."""
    found = _INDIRECT.fullmatch(url)
    return (found[1], found[2] or "") if found else None
