"""Inputs, fetched once and lent to throwaway stores read-only.

Each input is fetched in a store of its own, and filed under the hash that root itself takes of it.
An evaluation gets its inputs bound into its store, and copies of two small databases that say they
are there. No store is shared, so no flake can spoil another's, and no overlay is needed.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from genie_agent.config.evaluation import Eval
from genie_agent.core import lockfile
from genie_agent.core.errors import Refused
from genie_agent.core.lockfile import LockedInput
from genie_agent.core.slots import FairSlots, half
from genie_agent.readers.runner import Bounds, Readers
from genie_agent.root.evaluation import nar, nix
from genie_agent.root.evaluation.query import Asker
from genie_agent.root.worktrees.folder_cache import FolderCache
from genie_agent.sandbox import capture
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.capture import JOBS, Finished
from genie_agent.sandbox.egress import Egress
from genie_agent.sandbox.host import Sandbox
from genie_agent.sandbox.jail import Jail
from genie_agent.sandbox.system import require_program

Command = Callable[[Jail], list[str]]

_ARCHIVE_SIZE = "archive-size"
_CONFINED = "This thread has read outside text, so code that a model wrote may fetch nothing new."


class FetchFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        self.finished = finished


class Inputs:
    def __init__(
        self, folder: Path, sandbox: Sandbox, addresses: AddressFilter, settings: Eval
    ) -> None:
        self._cache = FolderCache(folder, settings.input_cache_size)
        self._sandbox = sandbox
        self._readers = Readers(sandbox)
        self._addresses = addresses
        self._settings = settings
        self._slots = FairSlots(settings.max_concurrent, half(settings.max_concurrent))
        self._kept = contextlib.ExitStack()

    def holding(self, digests: Iterable[bytes]) -> contextlib.AbstractContextManager[None]:
        return self._cache.using(map(_entry, digests))

    def keep(self, inputs: Iterable[LockedInput]) -> None:
        """These, and no longer the earlier ones, are never evicted."""
        self._kept.close()
        self._kept.enter_context(self.holding(each.digest for each in inputs))

    def folder(self, digest: bytes) -> Path:
        return self._cache.folder / _entry(digest) / "source"

    def is_ready(self, input: LockedInput) -> bool:
        return self._notes(input).exists()

    @contextlib.asynccontextmanager
    async def fetching(self, asker: Asker, what: str) -> AsyncIterator[None]:
        """The slot comes first, or one sender's queue would hold up others who want the same."""
        if not asker.may_fetch:
            raise Refused("not_given", _CONFINED)
        async with self._slots.hold(asker.sender, on_long_wait=asker.on_long_wait):  # noqa: SIM117
            async with self._cache.lock(what):
                asker.check_rights()
                yield

    async def fetch(self, input: LockedInput, asker: Asker) -> None:
        """Raises FetchFailed. Call it while holding the input."""
        # By its address, not its hash: a slow server may claim any hash.
        async with self.fetching(asker, input.attributes), self._cache.scratch() as scratch:
            if self.is_ready(input):
                return
            flake = _written(scratch, lockfile.flake_of_one(input))

            def command(jail: Jail) -> list[str]:
                target = f"path:{jail.expose(flake, '/src')}#path"
                return nix.command("eval", target, "--no-write-lock-file")

            # Content that came by another road needs only Nix's notes on it.
            present = [input] if self.folder(input.digest).exists() else []
            await self._download(lambda jail: [command(jail)], present, scratch)
            if not await self._adopt(scratch, input):
                raise Refused("input", "An input does not have the hash that its lock names.")
            notes = scratch / "notes"
            notes.mkdir()
            for file in _regular_files(scratch / "out", "fetcher-cache-*"):
                file.rename(notes / file.name)
            entry = self.folder(input.digest).parent
            self._cache.set_size(entry, self._cache.size(entry.name) + _disk_use(notes))
            notes.rename(self._notes(input))
            await self._cache.make_room()

    async def pin(self, reference: Mapping[str, Any]) -> dict[str, Any]:
        """Downloads what the reference points at now, and returns its `locked` attributes.

        Raises FetchFailed. Call it while `fetching`.
        """
        async with self._cache.scratch() as scratch:
            flake = _written(scratch, lockfile.flake_that_wants(reference))

            def commands(jail: Jail) -> list[list[str]]:
                at, lock = f"path:{jail.expose(flake, '/src')}", f"{jail.tmp}/flake.lock"
                return [
                    nix.command("flake", "lock", at, "--output-lock-file", lock),
                    # A newer Nix copies nothing to its store until it must.
                    nix.command("eval", f"{at}#path", "--reference-lock-file", lock, "--quiet"),
                    nix.command("flake", "metadata", "--json", at, "--reference-lock-file", lock),
                ]

            node = json.loads(await self._download(commands, [], scratch))["locks"]["nodes"]["it"]
            input = lockfile.read_locked(node)
            if not (input and await self._adopt(scratch, input)):
                raise Refused("input", "An input is of a kind that Genie cannot keep.")
            with self.holding([input.digest]):
                await self._cache.make_room()
        return dict(node["locked"])

    async def lock(self, command: Command, present: Sequence[LockedInput], asker: Asker) -> str:
        """Runs `nix flake metadata`, and keeps its downloads. Raises FetchFailed."""
        allowed = replace(asker, may_fetch=True)
        async with self._cache.scratch() as scratch, self.fetching(allowed, scratch.name):
            metadata = await self._download(
                lambda jail: [command(jail)], present, scratch, online=asker.may_fetch
            )
            lock = json.dumps(json.loads(metadata)["locks"])
            for input in lockfile.locked_inputs(lock).values():
                await self._adopt(scratch, input)
        return lock

    @contextlib.asynccontextmanager
    async def lent(self, jail: nix.Stage, inputs: Sequence[LockedInput]) -> AsyncIterator[None]:
        """Furnishes the jail's store with those inputs. With none, it only saves Nix its set-up."""
        notes = sorted({self._notes(each) for each in inputs if self.is_ready(each)})
        digests = sorted({each.digest for each in inputs})
        name = "state-" + _key(notes, digests)
        with self._cache.using([name]):
            state, store = self._cache.folder / name, nix.store(jail.tmp)
            if not state.exists():
                await self._register(state, digests, notes)
            for digest in digests:
                jail.place(self.folder(digest), store + nar.source_path(digest))
            for file in _regular_files(state / "out", "*"):
                is_notes = file.name.startswith("fetcher-cache")
                folder = f"{jail.tmp}/.cache/nix" if is_notes else f"{store}/nix/var/nix/db"
                jail.copy_in(file, f"{folder}/{file.name}")
            yield

    async def _download(
        self,
        commands: Callable[[Jail], list[list[str]]],
        present: Sequence[LockedInput],
        scratch: Path,
        *,
        online: bool = True,
    ) -> str:
        """Runs them in one store, and returns what the last one printed."""
        egress = Egress(self._addresses, ["*"], self._settings.disk_max) if online else None
        known = [Path(nar.source_path(each.digest)).name for each in present]
        with self._sandbox.jail(nix.limits(self._settings)) as jail:
            async with self.lent(jail, present):
                task = {"do": "fetch", "commands": commands(jail), "known": known}
                finished = await self._run_job(jail, task, scratch, egress)
        if finished.exit:
            raise FetchFailed(nix.without_store_prefix(finished, jail.tmp))
        return finished.stdout

    async def _register(self, state: Path, digests: list[bytes], notes: list[Path]) -> None:
        async with self._cache.lock(state.name), self._cache.scratch() as scratch:
            if state.exists():
                return
            made = scratch / "state"
            sizes = (self.folder(d).with_name(_ARCHIVE_SIZE).read_text() for d in digests)
            sources = zip(
                map(nar.source_path, digests), map(bytes.hex, digests), sizes, strict=True
            )
            with self._sandbox.jail(nix.limits(self._settings)) as jail:
                shown = [jail.expose(folder, f"/notes/{i}") for i, folder in enumerate(notes)]
                task = {"do": "register", "sources": list(sources), "notes": shown}
                finished = await self._run_job(jail, task, made)
            if finished.exit:
                raise Refused("nix", f"Nix cannot set up a store: {finished.stderr[-300:].strip()}")
            self._cache.set_size(made, _disk_use(made / "out"))
            made.rename(state)

    async def _run_job(
        self, jail: Jail, task: dict[str, Any], folder: Path, egress: Egress | None = None
    ) -> Finished:
        """What the job keeps is then in `folder`/out."""
        (folder / "out").mkdir(parents=True)
        out = jail.expose(folder / "out", "/out", writable=True)
        places = {"nix": nix.show_programs(jail), "store": nix.store(jail.tmp), "out": out}
        (folder / "task.json").write_text(json.dumps(task | places))
        command = capture.python_command(jail, JOBS / "nix_inputs.py")
        command.append(jail.expose(folder / "task.json", "/task.json"))
        # Only here is a failed download worth a pause: elsewhere it is how Nix asks for a network.
        env = nix.environment(jail.tmp, self._settings, {"download-attempts": "2"})
        return await capture.run(jail, command, env, self._settings.fetch_timeout_s, egress)

    async def _adopt(self, scratch: Path, input: LockedInput) -> bool:
        """Returns whether the cache now holds that content."""
        fetched, source = (
            scratch / "out" / Path(nar.source_path(input.digest)).name,
            self.folder(input.digest),
        )
        if not source.exists() and fetched.exists() and not fetched.is_symlink():
            digest, archive_size, disk_use = await self._readers.run(
                nar.measure,
                fetched,
                doing="Checking an input",
                sender=scratch.name,
                bounds=Bounds(seconds=self._settings.fetch_timeout_s),
            )
            if digest == input.digest.hex() and not source.exists():
                entry = scratch / source.parent.name
                entry.mkdir()
                fetched.rename(entry / source.name)
                (entry / _ARCHIVE_SIZE).write_text(str(archive_size))
                self._cache.set_size(entry, disk_use)
                entry.rename(source.parent)
        return source.exists()

    def _notes(self, input: LockedInput) -> Path:
        """Kept for each way of naming the content, since they repeat what the lock claims."""
        return self.folder(input.digest).with_name("notes-" + _key(input.attributes))


def _entry(digest: bytes) -> str:
    return f"input-{digest.hex()}"


def _written(scratch: Path, files: Mapping[str, str]) -> Path:
    (flake := scratch / "flake").mkdir()
    for name, text in files.items():
        (flake / name).write_text(text, errors="replace")
    return flake


def _key(*parts: object) -> str:
    """Databases belong to one version of Nix."""
    program = require_program("nix")
    return hashlib.sha256(repr((program, os.stat(program).st_mtime, parts)).encode()).hexdigest()


def _disk_use(folder: Path) -> int:
    return sum(each.stat().st_blocks * 512 for each in (folder, *_regular_files(folder, "*")))


def _regular_files(folder: Path, pattern: str) -> list[Path]:
    """A jail wrote the folder, so a link in it could point at anything of root's."""
    return [file for file in folder.glob(pattern) if file.is_file() and not file.is_symlink()]
