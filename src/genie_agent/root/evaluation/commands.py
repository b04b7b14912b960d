"""The command lines that make Nix evaluate a flake or a file. `drivers/` holds their Nix half."""

import json
import platform
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import re2

from genie_agent.core.asked_command import Command
from genie_agent.core.clues import Clues, Topic
from genie_agent.core.lockfile import nix_literal
from genie_agent.root.evaluation import nix
from genie_agent.root.evaluation.query import Query

HOST_SYSTEM = f"{platform.machine()}-linux"
# Starts a line by which a driver tells what it is doing.
NEWS = "genie:"

_KINDS: dict[Topic, tuple[str, ...]] = {
    "nixos": ("nixosConfigurations",),
    "darwin": ("darwinConfigurations",),
    "home": ("homeConfigurations",),
    "package": ("packages", "defaultPackage"),
    "shell": ("devShells", "devShell"),
    "check": ("checks",),
    "app": ("apps", "defaultApp"),
    "formatter": ("formatter",),
}
_ALL_KINDS = [kind for kinds in _KINDS.values() for kind in kinds]
# The last three are tried only on request, or when there is nothing else.
_USUAL_KINDS = _ALL_KINDS[:-3]
# Where each command looks for a name, in order. The driver puts a system in place of the star.
_LOOKS_IN = {
    "build": ("packages", "legacyPackages"),
    "develop": ("devShells", "packages", "legacyPackages"),
    "run": ("apps", "packages", "legacyPackages"),
}
_OLD_DEFAULTS = {"packages": "defaultPackage", "devShells": "devShell", "apps": "defaultApp"}
_DOUBLED = re2.compile(rf"attribute '[^']*', '[^']*' or ('(?:{'|'.join(_ALL_KINDS[3:])})\.[^']*')")
_NAME = re2.compile(r'"([^"]*)"|([^."]+)')
_PLAIN_NAME = re2.compile(r"[A-Za-z_][\w'-]*")
# `hello^man` selects what to build of a derivation, and evaluates as `hello` does.
_SELECTION = re2.compile(r"\^(?:\*|[\w+,-]+)$")
# Nix's own files, and the asker's, are all that code without a flake may read.
_RESTRICTED = (
    *("--impure", "--option", "restrict-eval", "true", "--option", "allowed-uris"),
    "http:// https:// git+http:// git+https:// tarball+http:// tarball+https:// file+http:// "
    "file+https:// ssh:// git+ssh:// github: gitlab: sourcehut:",
)


@cache
def driver(name: str) -> str:
    return f"({(Path(__file__).with_name('drivers') / f'{name}.nix').read_text(encoding='utf-8')})"


def called(name: str, **arguments: Any) -> str:
    return f"({driver(name)} {_from_json(arguments)})"


def attribute_path(attribute: str) -> list[str]:
    """Between quotes, Nix's attribute paths know no escapes."""
    return [quoted or plain for quoted, plain in _NAME.findall(_SELECTION.sub("", attribute))]


def dotted(path: list[str]) -> str:
    return ".".join(name if _PLAIN_NAME.fullmatch(name) else f'"{name}"' for name in path)


def flake_reference(folder: str, subfolder: str, **more: str) -> str:
    parameters = {name: value for name, value in {"dir": subfolder, **more}.items() if value}
    return f"path:{quote(folder)}?{urlencode(parameters, quote_via=quote)}".removesuffix("?")


def evaluate_flake(reference: str, query: Query, clues: Clues) -> list[str]:
    kinds = [kind for topic in clues.topics for kind in _KINDS[topic]]
    system = query.system or HOST_SYSTEM
    return _evaluate(
        "flake",
        query,
        {},
        reference=reference,
        paths=_places_of(query.attribute, system),
        kinds=list(dict.fromkeys(kinds + _USUAL_KINDS)),
        kindsAreGuesses=clues.topics in ((), ("nixos",)),
        words=[*clues.words, *(("mac", "macbook", "darwin") if "darwin" in system else ())],
        system=system,
        systemIsAskers=bool(query.system),
        demanded=_demanded(clues.command),
        isNamed=bool(clues.command and clues.command.name),
        checksType=not query.apply,
    )


def _demanded(command: Command | None) -> list[list[str]]:
    """The command fails unless one of these is there."""
    if not command or command.tool == "check":
        return []
    if command.tool == "fmt":
        return [["formatter", "*"]]
    name = attribute_path(command.name or "")
    if command.tool not in _LOOKS_IN:
        path = [f"{command.tool}Configurations", *([".".join(name)] if name else [])]
        return [path, ["packages", "*", *path], ["legacyPackages", "*", *path]]
    kinds = _LOOKS_IN[command.tool]
    if name:
        return [name] if name[0] in _ALL_KINDS else [*([kind, "*", *name] for kind in kinds), name]
    defaults = [([kind, "*", "default"], [_OLD_DEFAULTS[kind], "*"]) for kind in kinds[:-1]]
    return [] if command.name is None else [path for pair in defaults for path in pair]


def ask_nix_for(reference: str, query: Query) -> list[str]:
    """Nix's own command: for checks, and for its words on an attribute that is not there."""
    options = ["--no-update-lock-file", "--option", "system", query.system or HOST_SYSTEM]
    if query.check:
        # `--no-build` would make the store read-only, which breaks sound flakes in an empty one.
        return nix.command("flake", "check", "--log-format", "raw", reference, *options)
    target = f"{reference}#{quote(_SELECTION.sub('', query.attribute), safe='')}"
    return nix.command("eval", target.removesuffix("#"), "--apply", "_: null", *options)


def without_doubled_paths(error: str) -> str:
    """Asked for a full path, Nix also says that it is not among the packages."""
    return str(_DOUBLED.sub(r"attribute \1", error))


def evaluate_file(
    top: str, query: Query, search_path: Mapping[str, str], stand_in: str, **arguments: Any
) -> list[str]:
    system = query.system or HOST_SYSTEM
    command = _evaluate(
        "file",
        query,
        {"standIn": stand_in},
        file=f"{top}/{query.file}",
        role=query.called_as,
        path=attribute_path(query.attribute),
        system=system,
        **{"madeUp": {}, "builtBy": "", **arguments},
    )
    entries = (word for name, at in search_path.items() for word in ("-I", f"{name}={at}"))
    return [*command, *_RESTRICTED, *entries, "--option", "system", system]


def declared_inputs(top: str, flake_file: str) -> list[str]:
    expression = f"[ ({driver('declared')} (import (/. + {nix_literal(f'{top}/{flake_file}')}))) ]"
    return nix.command("eval", "--json", "--expr", expression, *_RESTRICTED[:4], "-I", top)


def _evaluate(name: str, query: Query, code: Mapping[str, str], **arguments: Any) -> list[str]:
    force = driver("force")
    helpers = {
        "tell": f'news: builtins.trace "{NEWS}${{builtins.toJSON news}}"',
        "finish": "finish",
        **code,
    }
    bound = " ".join(f"{key} = {value};" for key, value in helpers.items())
    expression = f"finish: {driver(name)} {{ {bound} }} {_from_json(arguments)}"
    finish = f"value: {force} (({query.apply}\n) value)" if query.apply else force
    return nix.command("eval", "--json", "--expr", finish, "--apply", expression)


def _places_of(attribute: str, system: str) -> list[list[str]]:
    """As `nix build`, `nix develop` and the rebuild commands would look it up."""
    if not (path := attribute_path(attribute)):
        return []
    if path[0] in _ALL_KINDS:
        return [path]
    configurations = [[kind, *name] for kind in _ALL_KINDS[:3] for name in (path, [attribute])]
    first, later = (
        [[kind, system, *path] for kind in kinds]
        for kinds in (("packages",), ("legacyPackages", "devShells", "checks", "apps"))
    )
    nested = [["legacyPackages", system, *each] for each in configurations]
    return [path, *configurations, *first, *later, *nested]


def _from_json(value: Any) -> str:
    return f"(builtins.fromJSON {nix_literal(json.dumps(value))})"
