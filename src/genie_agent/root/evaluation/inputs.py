"""Flake inputs, fetched once and lent to throwaway stores read-only.

Each input is fetched in a store of its own, and filed under the hash that root itself takes of it.
An evaluation gets its inputs bound into its store, and copies of two small databases that say they
are there. No store is shared, so no flake can spoil another's, and no overlay is needed.
"""

import asyncio
import contextlib
import hashlib
import json
import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from genie_agent.config.evaluation import Eval
from genie_agent.core.lockfile import LockedInput, flake_of_one, locked_inputs
from genie_agent.root.evaluation import nar, nix
from genie_agent.root.folder_cache import FolderCache
from genie_agent.sandbox import capture
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.capture import JOBS, Finished
from genie_agent.sandbox.cell import Cell
from genie_agent.sandbox.egress import Egress
from genie_agent.sandbox.host import Sandbox
from genie_agent.sandbox.system import require_program
from genie_agent.wire.envelope import Refused


class Inputs:
    def __init__(
        self, folder: Path, sandbox: Sandbox, addresses: AddressFilter, settings: Eval
    ) -> None:
        self._cache = FolderCache(folder, settings.input_cache_size)
        self._sandbox = sandbox
        self._addresses = addresses
        self._settings = settings

    def holding(self, inputs: Iterable[LockedInput]) -> contextlib.AbstractContextManager[None]:
        return self._cache.using(each.digest.hex() for each in inputs)

    def is_ready(self, input: LockedInput) -> bool:
        return self._notes(input).exists()

    async def fetch(self, input: LockedInput) -> Finished | None:
        """Returns the failure, if there is one. Call it while holding the input."""
        async with self._cache.lock(input.digest.hex()):
            if self.is_ready(input):
                return None
            async with self._cache.scratch() as scratch:
                flake = scratch / "flake"
                flake.mkdir()
                for name, text in flake_of_one(input).items():
                    (flake / name).write_text(text, errors="replace")

                def command(cell: Cell) -> list[str]:
                    target = f"path:{cell.expose(flake, '/src')}#path"
                    return nix.command("eval", target, "--no-write-lock-file")

                # Content that came by another road needs only Nix's notes on it.
                present = [input] if self._source(input).exists() else []
                finished = await self._run_fetching(command, present, scratch, lambda _: [input])
                if finished.exit:
                    return finished
                notes = scratch / "notes"
                notes.mkdir()
                for file in _regular_files(scratch / "out", "fetcher-cache-*"):
                    file.rename(notes / file.name)
                if not self._source(input).exists():
                    raise Refused("input", "An input does not have the hash that its lock names.")
                notes.rename(self._notes(input))
        await self._cache.make_room()
        return None

    async def lock(
        self, command: Callable[[Cell], list[str]], present: Sequence[LockedInput]
    ) -> Finished | str:
        """Runs `nix flake metadata`, keeps its downloads, and returns the lock or the failure."""

        def lock_in(finished: Finished) -> str:
            return json.dumps(json.loads(finished.stdout)["locks"])

        async with self._cache.scratch() as scratch:
            finished = await self._run_fetching(
                command, present, scratch, lambda f: locked_inputs(lock_in(f))
            )
        return finished if finished.exit else lock_in(finished)

    async def _run_fetching(
        self,
        command: Callable[[Cell], list[str]],
        present: Sequence[LockedInput],
        scratch: Path,
        wanted: Callable[[Finished], list[LockedInput]],
    ) -> Finished:
        egress = Egress(self._addresses, ["*"], self._settings.disk_max)
        known = [Path(nar.source_path(each.digest)).name for each in present]
        with self._sandbox.cell(nix.limits(self._settings)) as cell:
            async with self.lent(cell, present):
                task = {"do": "fetch", "command": command(cell), "known": known}
                finished = await self._run_job(cell, task, scratch, egress)
        for input in wanted(finished) if finished.exit == 0 else ():
            await self._adopt(scratch, input)
        return finished

    @contextlib.asynccontextmanager
    async def lent(self, cell: nix.Stage, inputs: Sequence[LockedInput]) -> AsyncIterator[None]:
        """Furnishes the cell's store with those inputs. With none, it only saves Nix its set-up."""
        notes = sorted({self._notes(each) for each in inputs if self.is_ready(each)})
        sources = {each.digest: self._source(each) for each in inputs}
        name = "state-" + _key(*notes, *sorted(sources.values()))
        with self._cache.using([name]):
            state, store = self._cache.folder / name, nix.store(cell.tmp)
            if not state.exists():
                await self._register(state, list(sources), notes)
            for digest, source in sources.items():
                cell.place(source, store + nar.source_path(digest))
            for file in _regular_files(state / "out", "*"):
                is_notes = file.name.startswith("fetcher-cache")
                folder = f"{cell.tmp}/.cache/nix" if is_notes else f"{store}/nix/var/nix/db"
                cell.copy_in(file, f"{folder}/{file.name}")
            yield

    async def _register(self, state: Path, digests: list[bytes], notes: list[Path]) -> None:
        async with self._cache.lock(state.name), self._cache.scratch() as scratch:
            if state.exists():
                return
            made = scratch / "state"
            with self._sandbox.cell(nix.limits(self._settings)) as cell:
                sizes = [self._cache.size(digest.hex()) for digest in digests]
                task = {
                    "do": "register",
                    "sources": [
                        (nar.source_path(d), d.hex(), n)
                        for d, n in zip(digests, sizes, strict=True)
                    ],
                    "notes": [cell.expose(folder, f"/notes/{i}") for i, folder in enumerate(notes)],
                }
                finished = await self._run_job(cell, task, made)
            if finished.exit:
                raise Refused("nix", f"Nix cannot set up a store: {finished.stderr[-300:].strip()}")
            self._cache.set_size(
                made, sum(f.stat().st_size for f in _regular_files(made / "out", "*"))
            )
            made.rename(state)

    async def _run_job(
        self, cell: Cell, task: dict[str, Any], folder: Path, egress: Egress | None = None
    ) -> Finished:
        """What the job keeps is then in `folder`/out."""
        (folder / "out").mkdir(parents=True)
        out = cell.expose(folder / "out", "/out", writable=True)
        places = {"nix": cell.program("nix"), "store": nix.store(cell.tmp), "out": out}
        cell.program("git")
        (folder / "task.json").write_text(json.dumps(task | places))
        command = capture.python_command(cell, JOBS / "nix_inputs.py")
        command.append(cell.expose(folder / "task.json", "/task.json"))
        # Only here is a failed download worth a pause: elsewhere it is how Nix asks for a network.
        env = nix.environment(cell.tmp, self._settings, {"download-attempts": "2"})
        return await capture.run(cell, command, env, self._settings.fetch_timeout_s, egress)

    async def _adopt(self, scratch: Path, input: LockedInput) -> None:
        fetched = scratch / "out" / Path(nar.source_path(input.digest)).name
        if self._source(input).exists() or fetched.is_symlink() or not fetched.exists():
            return
        digest, size = await asyncio.to_thread(nar.nar_digest, fetched)
        if digest == input.digest and not self._source(input).exists():
            entry = scratch / digest.hex()
            entry.mkdir()
            fetched.rename(entry / "source")
            self._cache.set_size(entry, size)
            entry.rename(self._source(input).parent)

    def _source(self, input: LockedInput) -> Path:
        return self._cache.folder / input.digest.hex() / "source"

    def _notes(self, input: LockedInput) -> Path:
        """Kept for each way of naming the content, since they repeat what the lock claims."""
        return self._source(input).with_name("notes-" + _key(input.attributes))


def _key(*parts: object) -> str:
    """Databases belong to one version of Nix."""
    program = require_program("nix")
    return hashlib.sha256(repr((program, os.stat(program).st_mtime, parts)).encode()).hexdigest()


def _regular_files(folder: Path, pattern: str) -> list[Path]:
    """A jail wrote the folder, so a link in it could point at anything of root's."""
    return [file for file in folder.glob(pattern) if file.is_file() and not file.is_symlink()]
