"""Decides whether a name is invented, and errs on the side of silence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from genie_agent.core import spelling
from genie_agent.core.draft_names import PACKAGES, is_placeholder
from genie_agent.core.options import Lookup, OptionPath
from genie_agent.root.knowledge.index import tree
from genie_agent.root.knowledge.index.store import Index

# Modules from elsewhere that put their options among the official ones.
_THIRD_PARTIES = frozenset(
    tuple(path.split("."))
    for path in """
    boot.lanzaboote environment.persistence home.persistence programs.ags programs.caelestia
    programs.dank-material-shell programs.noctalia-shell
    programs.hyprpanel programs.niri programs.nix-index-database programs.nixcord programs.nixvim
    programs.nvf programs.plasma programs.spicetify programs.walker programs.zen-browser
    services.comin services.flatpak services.minecraft-servers services.vscode-server
    services.xremap hardware.raspberry-pi hardware.asahi hardware.framework
    """.split()  # noqa: SIM905
)
# A fragment from inside another option, or from a flake's inputs, may begin with these too.
_ALSO_INNER = ("environment", "users", "nixpkgs", "home-manager", "lib", "meta", "fonts", "nix")
# Sets have these beside their packages.
_NO_PACKAGES = frozenset(
    ("lib", "path", "pkgs", "python", "runtimeShell", "stdenv", "system", "hostPlatform", "config")
)
_ONLY_HARDWARE = re.compile(
    r"imports\s*=\s*\[\s*(?:#.*\n\s*)?[\w./]*hardware-configuration\.nix\s*]"
)
_FROM_ELSEWHERE = re.compile(
    r"\b(?:imports|inputs\.|[oO]verlays?\b|devenv|treefmt|projectRootFile|packageOverrides"
    r"|nixos-hardware|[tT]hird[ -]party|flake(?:'s)? module)|Modules\."
    r"|github:(?!(?i:nixos/nixpkgs|nix-community/home-manager|[\w-]+/nix-darwin))"
)
_PYTHONS = tuple(f"python3{minor}Packages" for minor in range(20, 9, -1))


@dataclass(frozen=True)
class Invented:
    path: OptionPath
    nearest: Sequence[OptionPath]
    # Whether the asker's own evaluation says so, or only the index.
    by_evaluation: bool = False
    removed: bool = False


def by_evaluation(found: Sequence[Lookup], index: Index, *, is_wary: bool) -> Invented | None:
    """`found` is the path in the asker's configuration, and then under its Home Manager user.

    `is_wary` says that the draft may bring modules or overlays that the configuration lacks.
    """
    own = found[0]
    if own.option and own.option.removed:
        return Invented(own.path, (), by_evaluation=True, removed=True)
    if any(each.kind != "missing" for each in found):
        return None
    if own.path[0] != PACKAGES and index.about():
        others = (system for system in tree.SYSTEMS if system != own.system)
        if any(tree.look_up(index, system, own.path).kind != "missing" for system in others):
            return None
    prefix = max(
        (len(each.path) - len(own.path) for each in found[1:] if each.known - 3 > own.known),
        default=0,
    )
    verdict = _judged(found[-1] if prefix else own, prefix, is_wary=is_wary or own.partial)
    return verdict and Invented(own.path, verdict.nearest, by_evaluation=True)


def by_index(path: OptionPath, index: Index, *, is_wary: bool) -> Invented | None:
    if not (about := index.about()):
        return None
    if path[0] == PACKAGES:
        return _package(path, index, is_wary=is_wary)
    is_users = path[:2] == ("home-manager", "users") and len(path) > 3
    inner = path[3:] if is_users else path
    systems = [each for each in tree.SYSTEMS if each == "home" or not is_users]
    found = [tree.look_up(index, system, inner) for system in systems]
    if not (present := [each for each in found if each.kind != "missing"]):
        if inner[:2] in _THIRD_PARTIES:
            return None
        # A system that is not in the index may have it.
        is_wary |= not {"home", *systems[:1]} <= about.sizes.keys()
        best = max(found, key=lambda each: (bool(each.elsewhere), each.known, bool(each.nearest())))
        verdict = _judged(best, 0, is_wary=is_wary)
        start = path[: len(path) - len(inner)]
        return verdict and Invented(path, [start + near for near in verdict.nearest])
    # It may be meant for any of the systems.
    is_removed = all(each.option and each.option.removed for each in present)
    return Invented(path, (), removed=True) if is_removed else None


def _judged(missing: Lookup, prefix: int, *, is_wary: bool) -> Invented | None:
    """`prefix` is how many leading names only lead to the module system."""
    path, known, nearest = missing.path[prefix:], missing.known - prefix, missing.nearest()
    bad = path[known]
    slips = [near for near in nearest if len(near) == len(missing.path)]
    is_slip = any(spelling.is_slip(bad, near[missing.known]) for near in slips)
    if is_placeholder(bad) or (known == 0 and not (is_slip and missing.elsewhere)):
        return None
    is_in_doubt = is_wary and (known < 2 or path[0] == PACKAGES)
    is_a_switch = path[0] in ("nix", "fonts", "environment") and path[-1].startswith("enable")
    may_be_inner = known == 1 and path[0] in _ALSO_INNER and not is_a_switch
    if not is_slip and (is_in_doubt or may_be_inner):
        return None
    return Invented(path, [near[prefix:] for near in nearest])


def _package(path: OptionPath, index: Index, *, is_wary: bool) -> Invented | None:
    """The index has only derivations, so of a set that it does not list it can say nothing."""
    first, *rest = path[1:]
    holders = [each for each in _PYTHONS if first == "python3Packages"]
    holder = next((each for each in (first, *holders) if rest and index.has_package_set(each)), "")

    def exists(name: str) -> bool:
        return any(each.source == "nixpkgs" and each.name == name for each in index.named(name))

    name = rest[0] if holder else first
    whole = f"{holder}.{name}".lstrip(".")
    is_set = index.has_package_set(whole)
    if exists(first) or exists(whole) or is_set or is_placeholder(name) or name in _NO_PACKAGES:
        return None
    if index.is_unlisted(_unversioned(holder), name):
        return None
    if rest and not holder:
        return _misspelt_set(path, index)
    spelt = index.spelt_like("name", name.lower(), 6)
    entries = (each.name for near in spelt for each in index.ending_in(near, 20))
    beside = [each.rpartition(".")[2] for each in entries if each.rpartition(".")[0] == holder]
    start = path[: 1 + bool(holder)]
    nearest = [(PACKAGES, *each.split(".")) for each in sorted(index.providers(name), key=len)[:1]]
    nearest += [(*start, each) for each in beside]
    if is_wary and not any(spelling.is_slip(name, each) for each in beside):
        return None
    return Invented(path, nearest[:3])


def _misspelt_set(path: OptionPath, index: Index) -> Invented | None:
    """Sets that differ only by a version are no slips of each other."""
    _, first, member, *_ = path
    holders = (each.name.rpartition(".")[0] for each in index.ending_in(member, 20))
    for holder in map(_unversioned, holders):
        is_other = re.sub(r"[\d_]", "", first) != re.sub(r"[\d_]", "", holder)
        if len(holder) > 6 and is_other and spelling.is_slip(first, holder):
            return Invented(path, [(PACKAGES, holder, member)])
    return None


def _unversioned(holder: str) -> str:
    return "python3Packages" if holder in _PYTHONS else holder


def may_bring_its_own(text: str) -> bool:
    """Whether there are signs of modules or packages from elsewhere."""
    return bool(_FROM_ELSEWHERE.search(_ONLY_HARDWARE.sub("", text)))
