"""Reads the remote inputs out of a `flake.lock`. What it cannot read is left for Nix to judge."""

import base64
import json
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import re2

from genie_agent.core.text import encodable

_REMOTE_TYPES = ("github", "gitlab", "sourcehut", "git", "tarball", "file")
_LOCAL_URL = re2.compile(r"(?i)^(?:[./~]|(?:\w+\+)?(?:file|path):)")
_UNUSUAL = re2.compile(r"[^\w-]")
_MOST_NODES = 1000


@dataclass(frozen=True)
class LockedInput:
    # The node's `locked` attributes as canonical JSON, less `dir`, which changes no content.
    attributes: str
    digest: bytes
    # An input of the flake itself, not of one of its inputs.
    direct: bool = field(default=True, compare=False)

    @property
    def locked(self) -> dict[str, Any]:
        return dict(json.loads(self.attributes))

    @property
    def is_nixpkgs(self) -> bool:
        """A flake's inputs often bring several copies, each of hundreds of megabytes."""
        locked = self.locked
        return locked.get("repo") == "nixpkgs" or "/nixexprs.tar" in str(locked.get("url"))

    def is_named_in(self, error: str) -> bool:
        locked = self.locked
        url = str(locked.get("url", "")).partition("?")[0].removesuffix(".git")
        return any(mark and mark in error for mark in (str(locked.get("rev", "")), url))


def locked_inputs(text: str) -> dict[str, LockedInput]:
    """By name, the nearest first. An input's own input is `input.name` if its name is taken."""
    lock = _parsed(text)
    found: dict[str, LockedInput] = {}
    queue, seen = deque([("", lock.get("root"))]), {lock.get("root")}
    while queue and len(seen) < _MOST_NODES:
        parent, key = queue.popleft()
        # A list in place of a node's name is a `follows`, which adds no input of its own.
        for name, child in _inputs_of(lock, key).items():
            if isinstance(child, str) and child in lock["nodes"] and child not in seen:
                seen.add(child)
                name = _UNUSUAL.sub("_", encodable(name))[:60] or "_"
                name = f"{parent}.{name}" if name in found else name
                queue.append((name, child))
                if input := read_locked(lock["nodes"][child], direct=not parent):
                    found[name] = input
    return found


def locked_names(text: str) -> set[str]:
    """Those of the flake's own inputs that the lock has an entry for."""
    lock = _parsed(text)
    return set(_inputs_of(lock, lock.get("root")))


def without_input(text: str, name: str) -> str:
    lock = _parsed(text)
    return json.dumps(lock) if _inputs_of(lock, lock.get("root")).pop(name, None) else text


def with_pins(text: str, pins: Mapping[str, Mapping[str, Any]]) -> str:
    """Sets `locked` for those of the flake's own inputs, which were locked by an override."""
    lock = _parsed(text)
    for name, key in _inputs_of(lock, lock.get("root")).items():
        if name in pins and isinstance(key, str):
            (node := lock["nodes"][key])["locked"] = pins[name]
            # For an input without a url, Nix has recorded the override as what was declared.
            if node["original"].get("type") == "path":
                node["original"] = {"type": "indirect", "id": name}
    return json.dumps(lock)


def _parsed(text: str) -> dict[str, Any]:
    try:
        lock = json.loads(text.removeprefix("\ufeff"))  # Nix skips it too.
        is_lock = isinstance(lock["nodes"], dict) and isinstance(lock["root"], str)
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
    return lock if is_lock else {}


def _inputs_of(lock: dict[str, Any], key: Any) -> dict[str, Any]:
    node = lock.get("nodes", {}).get(key)
    inputs = node.get("inputs") if isinstance(node, dict) else None
    return inputs if isinstance(inputs, dict) else {}


def read_locked(node: Any, *, direct: bool = True) -> LockedInput | None:
    try:
        locked = {name: value for name, value in node["locked"].items() if name != "dir"}
        digest = base64.b64decode(locked["narHash"].removeprefix("sha256-"), validate=True)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    if not (is_remote(locked) and len(digest) == 32 and locked.get("type") in _REMOTE_TYPES):
        return None
    return LockedInput(json.dumps(locked, sort_keys=True), digest, direct)


def is_remote(reference: Mapping[str, Any]) -> bool:
    """Whether these attributes name something on a server, and can be written as Nix."""
    plain = all(name.isalpha() and _is_plain(value) for name, value in reference.items())
    local = reference.get("type") == "path" or _LOCAL_URL.match(
        encodable(str(reference.get("url", "")))
    )
    return plain and not local


def _is_plain(value: Any) -> bool:
    """Nix does not read JSON's escapes, which the other characters would need."""
    return isinstance(value, int) or (isinstance(value, str) and value.isprintable())


def flake_of_one(input: LockedInput) -> dict[str, str]:
    """The files of a flake whose output `path` makes Nix fetch this input, and nothing else."""
    locked = input.locked
    original = {k: v for k, v in locked.items() if k not in ("lastModified", "revCount", "narHash")}
    if "rev" in original and locked["type"] != "git":
        original.pop("ref", None)
    node = {"flake": False, "locked": locked, "original": original}
    lock = {"nodes": {"root": {"inputs": {"it": "it"}}, "it": node}, "root": "root", "version": 7}
    return flake_that_wants(original) | {"flake.lock": json.dumps(lock)}


def flake_that_wants(reference: Mapping[str, Any]) -> dict[str, str]:
    """The files of a flake whose only input, `it`, is that source."""
    written = " ".join(f"{name} = {nix_literal(value)};" for name, value in reference.items())
    outputs = "outputs = { self, it }: { path = it.outPath; };"
    return {"flake.nix": f"{{ inputs.it = {{ {written} flake = false; }}; {outputs} }}"}


def nix_literal(value: str | int) -> str:
    return json.dumps(value, ensure_ascii=False).replace("${", "\\${")
