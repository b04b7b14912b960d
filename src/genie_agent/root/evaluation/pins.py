"""Pins: what an unlocked reference, such as a branch, pointed at when Genie last looked.

Each is made from the reference alone, so no asker's lock can choose what another one gets.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import re2
import structlog

from genie_agent.core.errors import Refused
from genie_agent.core.lockfile import LockedInput, read_locked
from genie_agent.daemon.files import write_private
from genie_agent.root.evaluation.inputs import FetchFailed, Inputs
from genie_agent.root.evaluation.memo import Memo
from genie_agent.root.evaluation.query import NOBODY, Asker

log = structlog.get_logger()

Reference = Mapping[str, Any]
# The commit of a host's repository at a ref, or None to leave the question to Nix.
FindCommit = Callable[[str, str, str], Awaitable[str | None]]

# As long as Nix itself trusts what it knows of a branch.
LIFE_S = 3600
_REGISTRY_LIFE_S = 24 * 3600
# Both sides of a patch get the same update.
_UPDATE_LIFE_S = 300
_GITHUB = re2.compile(r"github:([\w.-]+)/([\w.-]+)(?:/([\w./-]+))?(?:\?(.*))?")
_COMMIT = re2.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True)
class Pin:
    # As a lock has it.
    locked: dict[str, Any]
    made_at: float

    @property
    def input(self) -> LockedInput:
        input = read_locked({"locked": self.locked})
        assert input, "only what could be fetched is pinned"
        return input


class Pins:
    def __init__(
        self,
        file: Path,
        inputs: Inputs,
        registry: Mapping[str, str],
        find_commit: FindCommit | None,
    ) -> None:
        self._file = file
        self._inputs = inputs
        self._defaults = [reference_for(url) for url in registry.values()]
        self._find_commit = find_commit
        self._recent: Memo[Pin] = Memo(256)
        self._updates: Memo[Pin] = Memo(64, _UPDATE_LIFE_S)
        # Those of the registry outlast a restart.
        self._kept: dict[str, Pin] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._kept = {key: Pin(**pin) for key, pin in json.loads(file.read_bytes()).items()}
        self._is_kept_fresh = False
        self._hold_defaults()

    def forget(self) -> None:
        """An address may be private to the thread that named it."""
        self._recent.clear()
        self._updates.clear()

    def kept(self, reference: Reference) -> Pin | None:
        return self._usable(self._kept.get(_key(reference)))

    async def pin(self, reference: Reference, asker: Asker, *, of_registry: bool = False) -> Pin:
        """Raises FetchFailed, or Refused."""
        key, is_default = _key(reference), reference in self._defaults
        life_s = _REGISTRY_LIFE_S if of_registry or is_default else LIFE_S
        # Nobody waits for a default to be refreshed.
        life_s *= 7 if is_default and self._is_kept_fresh else 1

        def known() -> Pin | None:
            pin = self._usable(self._kept.get(key) or self._recent.get(key))
            return pin if pin and abs(time.time() - pin.made_at) < life_s else None

        try:
            return known() or await self._make(reference, asker, known, of_registry or is_default)
        except (FetchFailed, Refused):
            if old := self.kept(reference):
                return old
            raise

    async def update(self, reference: Reference, asker: Asker) -> Pin:
        key = _key(reference)

        def known() -> Pin | None:
            return self._usable(self._updates.get(key))

        if not (pin := known()):
            self._updates.put(
                key, pin := await self._make(reference, asker, known, key in self._kept)
            )
        return pin

    async def keep_fresh(self) -> None:
        """Pins the registry's defaults anew each day, once they have been used."""
        self._is_kept_fresh = True
        while True:
            for reference in self._defaults:
                old = self._kept.get(_key(reference))
                if old and abs(time.time() - old.made_at) > _REGISTRY_LIFE_S:
                    try:
                        await self._make(reference, NOBODY, lambda: None, keep=True)
                    except (FetchFailed, Refused, OSError):
                        log.warning("a default cannot be refreshed", reference=_key(reference))
            await asyncio.sleep(LIFE_S)

    async def _make(
        self, reference: Reference, asker: Asker, known: Callable[[], Pin | None], keep: bool
    ) -> Pin:
        key = _key(reference)
        async with self._inputs.fetching(asker, key):
            if pin := known():  # Another evaluation was first.
                return pin
            exact = await self._at_commit(reference)
            same = self._usable(self._recent.get(_key(exact))) if exact != reference else None
            pin = Pin(same.locked if same else await self._inputs.pin(exact), time.time())
        for each in {key, _key(exact)}:
            self._recent.put(each, pin)
        if keep:
            self._kept[key] = pin
            stored = {key: vars(pin) for key, pin in self._kept.items() if self._usable(pin)}
            write_private(self._file, json.dumps(stored).encode())
            self._hold_defaults()
        return pin

    async def _at_commit(self, reference: Reference) -> Reference:
        """Root asks GitHub itself, so that its token stays out of the jail."""
        if not self._find_commit or reference.get("type") != "github" or "rev" in reference:
            return reference
        repository = f"{reference.get('owner')}/{reference.get('repo')}"
        host, ref = reference.get("host", "github.com"), reference.get("ref", "HEAD")
        commit = await self._find_commit(str(host), repository, str(ref))
        rest = {name: value for name, value in reference.items() if name != "ref"}
        return rest | {"rev": commit} if commit else reference

    def _usable(self, pin: Pin | None) -> Pin | None:
        return pin if pin and self._inputs.folder(pin.input.digest).exists() else None

    def _hold_defaults(self) -> None:
        pins = filter(None, (self._kept.get(_key(each)) for each in self._defaults))
        self._inputs.keep([pin.input for pin in pins])


def reference_for(url: str, *, is_flake: bool = True) -> dict[str, Any]:
    """The attributes that declare an input with that url."""
    if github := _GITHUB.fullmatch(url):
        owner, repo, ref, query = github.groups()
        at = {"rev" if _COMMIT.fullmatch(ref) else "ref": ref} if ref else {}
        return {"type": "github", "owner": owner, "repo": repo, **at, **dict(parse_qsl(query))}
    # For a flake, Nix takes any address for an archive.
    return {"url": f"tarball+{url}" if is_flake and url.startswith("http") else url}


def _key(reference: Reference) -> str:
    return json.dumps(reference, sort_keys=True)
