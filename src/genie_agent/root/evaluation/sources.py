"""The inputs of one evaluation: from its lock, pinned for it, or standing in for its channels."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from genie_agent.core import lockfile, registry
from genie_agent.core.errors import Refused
from genie_agent.core.lockfile import LockedInput
from genie_agent.root.evaluation import commands, diagnosis, nar, nix
from genie_agent.root.evaluation.inputs import FetchFailed
from genie_agent.root.evaluation.pins import Pin, Reference, reference_for
from genie_agent.root.evaluation.query import Asker, Query
from genie_agent.root.evaluation.resources import Resources
from genie_agent.sandbox.capture import Finished

_MOST_INPUTS = 64


class Unfetched(Exception):
    """An input that the evaluation needs cannot be had."""

    def __init__(self, name: str, cause: FetchFailed | Refused) -> None:
        self.name = name
        self.finished = (
            cause.finished
            if isinstance(cause, FetchFailed)
            else Finished(1, "", f"error: {cause}", timed_out=False)
        )


class Sources:
    def __init__(
        self, resources: Resources, asker: Asker, query: Query, held: contextlib.ExitStack
    ) -> None:
        self._resources = resources
        self._asker = asker
        self._query = query
        self._held = held
        self._failed: dict[str, Unfetched] = {}
        self._has_missed = False
        self.inputs: dict[str, LockedInput] = {}
        # Those whose revision Genie chose.
        self.pins: dict[str, Pin] = {}
        # Those that are not to be had at the asker's release.
        self.off_release: list[str] = []

    def ready(self) -> dict[str, LockedInput]:
        is_ready = self._resources.inputs.is_ready
        return {name: input for name, input in self.inputs.items() if is_ready(input)}

    async def use_lock(self, lock: str) -> None:
        """Fetches the flake's own inputs now. Those of its inputs are often never needed."""
        self._add(lockfile.locked_inputs(lock), instead=True)
        # With a network from the start, Nix would fetch what it lacks by itself, each time.
        await self._fetch(lambda i: i.direct or (self._query.trusted and not i.is_nixpkgs))

    async def fetch_missed(self, error: str) -> bool:
        """Returns whether the error was about inputs, which are now there. Raises Unfetched.

        The rest come too, so that no number of inputs takes more than two further runs.
        """
        ready = self.ready()
        missed = [n for n, i in self.inputs.items() if n not in ready and i.is_named_in(error)]
        if not missed:
            return False
        for wanted in (
            lambda input: input.is_named_in(error),
            lambda input: self._has_missed or not input.is_nixpkgs,
        ):
            await self._fetch(wanted)
            if self._failed.keys() >= set(missed):
                raise self._failed[missed[0]]
        self._has_missed = True
        return True

    async def use_channels(self, channels: Iterable[str]) -> None:
        """A failure counts only once Nix misses that channel, since a syntax error needs none."""

        async def use(channel: str, entry: str) -> None:
            release = "" if "unstable" in channel else self._query.release
            try:
                await self._pin(channel, self._from_registry(entry, release=release))
            except Unfetched as failure:
                self._failed[channel] = failure

        known = self._resources.settings.registry
        entries = {name: registry.entry_for_channel(known, name) for name in channels}
        await asyncio.gather(*(use(name, entry) for name, entry in entries.items() if entry))

    async def use_missed_channel(self, channel: str) -> bool:
        """Returns whether it is there now, and was not before. Raises Unfetched."""
        is_new = channel not in self.inputs and channel not in self._failed
        if is_new:
            await self.use_channels([channel])
        if channel in self._failed:
            raise self._failed[channel]
        return is_new and channel in self.inputs

    async def complete_lock(
        self,
        lock: str,
        declared: Mapping[str, Any],
        show: Callable[[nix.Stage], str],
        content: bytes,
    ) -> str:
        """Pins the flake's own inputs that the lock lacks, and has Nix work out the rest.

        `show` exposes the flake with that lock, and `content` is its hash.
        """
        resources, locked = self._resources, lockfile.locked_names(lock)
        lacking = {name: spec for name, spec in declared.items() if name not in locked}
        if len(lacking) > _MOST_INPUTS:
            raise Refused("too_large", f"The flake has over {_MOST_INPUTS} inputs without a lock.")
        pinning = (self._pin_declared(name, spec) for name, spec in lacking.items())
        for outcome in await asyncio.gather(*pinning, return_exceptions=True):
            if outcome:
                raise outcome
        await self._fetch(lambda input: input.direct)
        pinned = {name: self.pins[name].locked for name in lacking if name in self.pins}

        def command(stage: nix.Stage) -> list[str]:
            words = ["flake", "metadata", "--json", "--no-write-lock-file", show(stage)]
            for name, attributes in pinned.items():
                source = nar.source_path(self.pins[name].input.digest)
                folder = commands.flake_reference(source, attributes.get("dir", ""))
                words += ["--override-input", name, folder]
            for name, url in resources.settings.registry.items():
                words += ["--override-flake", name, url]
            return nix.command(*words)

        wanted = json.dumps([declared, pinned])
        # An input inside the worktree has inputs of its own, so that lock is this tree's alone.
        key = (wanted, lock, content if '"./' in wanted or "path" in wanted else None)
        if (complete := resources.locks.get(key)) is None:
            present = [*self.ready().values()]
            try:
                complete = await resources.inputs.lock(command, present, self._asker)
            except FetchFailed as failure:
                raise Unfetched(
                    diagnosis.input_being_locked(failure.finished.stderr), failure
                ) from None
            resources.locks.put(key, complete := lockfile.with_pins(complete, pinned))
        await self.use_lock(complete)
        return complete

    async def _pin_declared(self, name: str, spec: Any) -> None:
        """What is relative, follows another or makes no sense is left to Nix."""
        if not isinstance(spec, dict) or "follows" in spec:
            return
        source = {key: value for key, value in spec.items() if key not in ("flake", "inputs")}
        url = source.get("url") if "type" not in source else None
        if not source or source.get("type") == "indirect":
            url = "/".join(str(x) for x in (source.get("id", name), source.get("ref")) if x)
        if isinstance(url, str) and (indirect := registry.indirect(url)):
            entry, branch = indirect
            if entry in self._resources.settings.registry:
                release = self._query.release
                await self._pin(name, self._from_registry(entry, release, branch, name))
        elif lockfile.is_remote(source):
            is_flake = spec.get("flake") is not False
            reference = reference_for(url, is_flake=is_flake) if isinstance(url, str) else source
            await self._pin(name, self._pin_reference(name, reference))

    async def _from_registry(
        self, entry: str, release: str = "", branch: str = "", name: str = ""
    ) -> Pin:
        default = self._resources.settings.registry[entry]
        if branch:
            if not (url := registry.on_branch(default, branch)):
                raise Refused("input", f"Genie knows no way to that branch of {entry}.")
            return await self._pin_reference(name, reference_for(url))
        if release and entry in registry.RELEASED:
            if url := registry.at_release(entry, default, release):
                with contextlib.suppress(FetchFailed):
                    return await self._pin_reference(name, reference_for(url), of_registry=True)
            self.off_release.append(entry)
        return await self._pin_reference(name or entry, reference_for(default), of_registry=True)

    async def _pin_reference(
        self, name: str, reference: Reference, of_registry: bool = False
    ) -> Pin:
        pins = self._resources.pins
        if name and name == self._query.update:
            return await pins.update(reference, self._asker)
        # The operator chose those addresses.
        asker = replace(self._asker, may_fetch=self._asker.may_fetch or of_registry)
        pin = await pins.pin(reference, asker, of_registry=of_registry)
        if not self._resources.inputs.is_ready(pin.input):
            await self._resources.inputs.fetch(pin.input, asker)
        return pin

    async def _pin(self, name: str, pinning: Awaitable[Pin]) -> None:
        try:
            self.pins[name] = await pinning
        except (FetchFailed, Refused) as failure:
            raise Unfetched(name, failure) from None
        self._add({name: self.pins[name].input})

    def _add(self, inputs: Mapping[str, LockedInput], *, instead: bool = False) -> None:
        self.inputs = {**({} if instead else self.inputs), **inputs}
        self._held.enter_context(self._resources.inputs.holding(i.digest for i in inputs.values()))

    async def _fetch(self, wanted: Callable[[LockedInput], bool]) -> None:
        async def fetch(name: str, input: LockedInput) -> None:
            try:
                await self._resources.inputs.fetch(input, self._asker)
            except (FetchFailed, Refused) as failure:
                self._failed[name] = Unfetched(name, failure)

        done = self.ready().keys() | self._failed.keys()
        due = [(n, input) for n, input in self.inputs.items() if n not in done and wanted(input)]
        await asyncio.gather(*(fetch(name, input) for name, input in due[:_MOST_INPUTS]))
