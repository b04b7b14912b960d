"""Picks the output that a question is most likely about."""

import json

import re2

_BY_LIKELIHOOD = (
    "nixosConfigurations",
    "darwinConfigurations",
    "homeConfigurations",
    "packages",
    "defaultPackage",
    "devShells",
    "devShell",
    "checks",
)
# Evaluating one of these proves nothing, or takes all of nixpkgs.
_UNLIKELY = ("legacyPackages", "overlays", "nixosModules", "templates", "formatter", "lib")
_PLAIN_NAME = re2.compile(r"[A-Za-z_][\w'-]*")
_WORD = re2.compile(r"[\w@-]+")


def dotted(path: list[str]) -> str:
    return ".".join(name if _PLAIN_NAME.fullmatch(name) else json.dumps(name) for name in path)


def most_likely(paths: list[list[str]], question: str) -> list[str]:
    words = set(_WORD.findall(question[:4096]))

    def rank(path: list[str]) -> tuple[bool, bool, int, bool]:
        kind, name = path[0], path[-1]
        order = _BY_LIKELIHOOD.index(kind) if kind in _BY_LIKELIHOOD else len(_BY_LIKELIHOOD)
        return kind in _UNLIKELY, name not in words or name == "default", order, name != "default"

    return min(paths, key=rank)
