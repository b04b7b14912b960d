"""One subject's evaluation, from a first run without any network to however many it takes."""

import asyncio
import contextlib
import hashlib
import json
import os
import posixpath
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from genie_agent.core import lockfile, nix_files
from genie_agent.core.asked_command import Command as Asked
from genie_agent.core.errors import Refused
from genie_agent.core.lockfile import LockedInput
from genie_agent.core.text import code_span
from genie_agent.root.evaluation import commands, diagnosis, nar, nix, overlay
from genie_agent.root.evaluation.backend import Run
from genie_agent.root.evaluation.pins import Pin
from genie_agent.root.evaluation.query import Asker, Query
from genie_agent.root.evaluation.report import Report, read_report
from genie_agent.root.evaluation.resources import Resources
from genie_agent.root.evaluation.sources import Sources, Unfetched
from genie_agent.root.worktrees.trees import Tree

# Gives Nix's command line, for the worktree's name in the jail and the hash of all that is shown.
Command = Callable[[nix.Stage, str, bytes], list[str]]

_SHOWN_AT = "/asked-about"
_EXPRESSION_FILE = "expression-of-genie.nix"
_TRIES = 24
_LOCK_SIZE = 4 * 1024 * 1024
_CHANNELS_OF_ROLE = {
    "home": ["nixpkgs", "home-manager"],
    "darwin": ["nixpkgs", "nix-darwin"],
    "call": [],
    "value": [],
}


@dataclass(frozen=True)
class Ran:
    query: Query
    report: Report
    inputs: dict[str, LockedInput] = field(default_factory=dict)
    pins: dict[str, Pin] = field(default_factory=dict)
    off_release: list[str] = field(default_factory=list)
    # The input whose failed fetch the report is about.
    unfetched: str = ""
    stubbed: list[str] = field(default_factory=list)
    completion: overlay.Completion = field(default_factory=overlay.Completion)
    # What Genie supplied where the module lacked it.
    supplied: list[str] = field(default_factory=list)
    # The module's own options that Genie turned on.
    enabled: list[str] = field(default_factory=list)


class Attempt:
    def __init__(
        self, resources: Resources, tree: Tree, top: Path, query: Query, asker: Asker
    ) -> None:
        self._resources = resources
        self._tree = tree
        self._top = top
        self._query = query
        self._asker = asker
        self._held = contextlib.ExitStack()
        self._sources = Sources(resources, asker, query, self._held)
        self._overlaid: dict[str, str] = {}
        self._completion = overlay.Completion()
        self._enabled: list[str] = []
        self._stubbed: list[str] = []
        self._supplied: list[str] = []
        self._may_relock = True
        self._known_as = [_SHOWN_AT]
        # A substituter is of use only to what may build.
        self._online = query.trusted
        # Filling an empty store with derivations takes as long again as evaluating them.
        self._writes_store = query.trusted or query.check

    async def run(self) -> Ran:
        query, sources, unfetched = self._query, self._sources, ""
        self._completion = await asyncio.to_thread(
            overlay.completions, self._tree, self._top, query, self._asker.clues
        )
        self._overlaid = dict(self._completion.files)
        with self._held:
            try:
                report = await (self._file() if query.file or query.expression else self._flake())
            except Unfetched as failure:
                report = read_report(failure.finished, self._known_as, {}, self._resources.redactor)
                unfetched = failure.name
        return Ran(
            replace(self._query, attribute=report.attribute or query.attribute),
            report,
            inputs=sources.ready(),
            pins=sources.pins,
            off_release=sources.off_release,
            unfetched=unfetched,
            stubbed=self._stubbed,
            completion=self._completion,
            supplied=self._supplied,
            enabled=self._enabled,
        )

    async def _flake(self) -> Report:
        query, clues, lock = self._query, self._asker.clues, self._read_lock()
        if query.update and lock:
            lock = lockfile.without_input(lock, query.update)
            self._overlaid[self._in_flake("flake.lock")] = lock
        await self._sources.use_lock(lock)
        source = overlay.text_of(self._top, self._in_flake("flake.nix")) or ""
        if query.update or (not lock and "inputs" in source):
            await self._relock(lock)

        def evaluate(stage: nix.Stage, top: str, digest: bytes) -> list[str]:
            return commands.evaluate_flake(self._reference(top, digest), query, clues)

        def ask_nix(query: Query) -> Command:
            return lambda _, top, digest: commands.ask_nix_for(self._reference(top, digest), query)

        async def remedy(error: str) -> bool:
            return diagnosis.needs_lock(error) and await self._relock(lock)

        chosen_by = () if query.attribute else (clues.topics, clues.words, clues.command)
        if query.check:
            return await self._settled(ask_nix(query), "check", remedy)
        report = await self._settled(evaluate, chosen_by, remedy)
        if report.value and not query.attribute and clues.command == Asked("check"):
            # The likely outputs pass, but that command looks at all of them, and at their form.
            self._writes_store, check = True, replace(query, check=True)
            checked = await self._settled(ask_nix(check), "check", remedy)
            if checked.exit and not (checked.limit_hit or diagnosis.genies_habits(checked.trace)):
                self._query = check
                return checked
        if report.exit or report.value:
            return report
        # There is no such output, which Nix itself puts best.
        missing = replace(query, attribute=report.attribute or query.attribute)
        said = await self._settled(ask_nix(missing), missing, remedy)
        error = commands.without_doubled_paths(said.trace)
        return replace(said, trace=error, attribute=missing.attribute, untried=report.untried)

    async def _file(self) -> Report:
        query, clues = self._query, self._asker.clues
        if query.expression:
            self._overlaid[_EXPRESSION_FILE] = query.expression
            query = replace(query, file=_EXPRESSION_FILE, called_as="value")
        text = self._overlaid.get(query.file) or overlay.text_of(self._top, query.file) or ""
        base, is_module = posixpath.basename(query.file), query.called_as in nix_files.MODULES
        lacks_more = self._completion.wrapped or self._tree.stand_ins
        is_whole = base in nix_files.ROLE_BY_NAME and not lacks_more
        # Home Manager's module for a system names the user, so a whole home.nix need not.
        supplied = ["user"] * (query.called_as == "home")
        if is_module and not is_whole:
            supplied = list(overlay.SUPPLIES)
        elif is_module and self._tree.pasted:
            supplied += overlay.SUPPLIES[:2]
        self._supplied = nix_files.not_set(supplied, text)
        self._enabled = nix_files.own_switches(text) if is_module and not is_whole else []
        is_part = self._tree.pasted or not is_whole
        arguments = {
            "supplyArguments": is_part and "arguments" not in clues.complaints,
            "addHomeManager": is_part and nix_files.uses_home_manager_without_importing_it(text),
            "madeUp": overlay.made_up_arguments(query, text),
            "builtBy": "" if query.apply else nix_files.built_by(base, query.called_as, clues),
        }
        stand_in = overlay.stand_in_module(query, clues, supplied, text, self._enabled)
        channels = [*_CHANNELS_OF_ROLE.get(query.called_as, ["nixpkgs"]), *nix_files.channels(text)]
        await self._sources.use_channels(channels)

        def evaluate(stage: nix.Stage, top: str, digest: bytes) -> list[str]:
            store, ready = nix.store(stage.tmp), self._sources.ready()
            paths = {name: store + nar.source_path(input.digest) for name, input in ready.items()}
            own = posixpath.join(top, overlay.depth_of(self._overlaid)).removesuffix("/")
            return commands.evaluate_file(
                own, query, paths | {"asked-about": top}, stand_in, **arguments
            )

        async def remedy(error: str) -> bool:
            channel = diagnosis.missing_channel(error)
            return channel is not None and await self._sources.use_missed_channel(channel)

        return await self._settled(evaluate, (stand_in, repr(arguments)), remedy)

    async def _settled(
        self, command: Command, key: Hashable, remedy: Callable[[str], Awaitable[bool]]
    ) -> Report:
        """Runs again for as long as Genie can supply what the last run lacked."""
        for _ in range(_TRIES):
            report = await self._run_once(command, key)
            if not (report.exit and (await remedy(report.trace) or await self._supply(report))):
                break
        return report

    async def _supply(self, failure: Report) -> bool:
        path = diagnosis.missing_secret(failure.trace) if self._query.stub_secrets else None
        if path and path not in self._overlaid:
            self._overlaid[path] = ""
            self._stubbed.append(path)
            return True
        if not self._writes_store and diagnosis.needs_store(failure.trace):
            self._resources.store_readers.put(self._lineage, True)
            return True
        if self._online or not diagnosis.wanted_network(failure.trace):
            return False
        if await self._sources.fetch_missed(failure.trace):
            return True
        self._online = self._asker.may_fetch
        return self._online

    async def _relock(self, lock: str) -> bool:
        if not self._may_relock:
            return False
        self._may_relock, name = False, self._in_flake("flake.lock")
        if (declared := await self._declared_inputs()) is None:
            return False  # The evaluation will meet that error too.
        if (update := self._query.update) and update not in declared:
            known = ", ".join(map(code_span, list(declared)[:20])) or "none"
            raise Refused("invalid", f"The flake has no such input. It has: {known}.")
        if declared:
            async with overlay.laid_over(self._top, self._overlaid) as folder:

                def show(stage: nix.Stage) -> str:
                    return commands.flake_reference(
                        stage.expose(folder, _SHOWN_AT), self._subfolder
                    )

                self._known_as.append(nar.source_path(await self._resources.digest(folder)))
                content = await self._resources.digest(self._top)
                self._overlaid[name] = await self._sources.complete_lock(
                    lock, declared, show, content
                )
        return bool(declared)

    async def _declared_inputs(self) -> dict[str, Any] | None:
        """They depend on flake.nix alone, since Nix allows nothing computed there."""
        file, known = self._in_flake("flake.nix"), self._resources.declarations
        source = overlay.text_of(self._top, file) or str(self._top)
        key = hashlib.sha256(source.encode()).digest()

        def declare(stage: nix.Stage, top: str, digest: bytes) -> list[str]:
            return commands.declared_inputs(top, posixpath.join(self._subfolder, "flake.nix"))

        if (declared := known.get(key)) is None:
            with contextlib.suppress(ValueError):
                declared = json.loads((await self._run_once(declare, "inputs", plain=True)).value)
                known.put(key, declared)
        return declared

    async def _run_once(self, command: Command, key: Hashable, *, plain: bool = False) -> Report:
        """The cache's key is the files' content and all that Nix is told, never a name."""
        resources, tree, asker = self._resources, self._tree, self._asker
        inputs, online = ({} if plain else self._sources.ready()), self._online and not plain
        self._writes_store |= bool(resources.store_readers.get(self._lineage))
        mode = [] if self._writes_store else ["--read-only"]
        told = (tree.subfolder, self._revision, self._query, key, mode, self._overlaid, inputs)
        key = (await resources.digest(self._top), hashlib.sha256(repr(told).encode()).digest())
        asker.check_rights()
        if not online and (report := resources.reports.get(key)):
            return report
        async with (
            overlay.laid_over(self._top, self._overlaid) as folder,
            resources.slots.hold(asker.sender, on_long_wait=asker.on_long_wait),
        ):
            digest = await resources.digest(folder)
            asker.check_rights()

            def staged(stage: nix.Stage) -> list[str]:
                top = stage.expose(folder, _SHOWN_AT)
                if not self._query.file:
                    return [*command(stage, top, digest), *mode]
                # Configurations without a flake often import their own files from there.
                own = stage.expose(folder / overlay.depth_of(self._overlaid), "/etc/nixos")
                return [*command(stage, top, digest), *mode, "-I", own]

            run = Run(
                staged, self._top.parent, digest, [*inputs.values()], self._query.trusted, online
            )
            finished = await resources.backend.run(run)
        names = [_SHOWN_AT, str(folder), nar.source_path(digest)]
        if depth := overlay.depth_of(self._overlaid):
            names += [f"{name}/{depth}" for name in names]
        report = await asyncio.to_thread(read_report, finished, names, inputs, resources.redactor)
        if not online and report.limit_hit in (None, "egress"):
            resources.reports.put(key, report)
        return report

    @property
    def _lineage(self) -> Hashable:
        """The same for every version of one configuration."""
        return self._tree.name, self._query.file, *self._sources.inputs.values()

    @property
    def _subfolder(self) -> str:
        return posixpath.join(overlay.depth_of(self._overlaid), self._tree.subfolder).strip("/")

    @property
    def _revision(self) -> str:
        """Nix gives `self.rev` to a clean checkout only. A patch stands for a commit."""
        revision = self._tree.revision or ""
        return revision if len(revision) == 40 and not self._tree.dirty else ""

    def _reference(self, top: str, digest: bytes) -> str:
        return commands.flake_reference(
            top, self._subfolder, rev=self._revision, narHash=nar.sri(digest)
        )

    def _in_flake(self, name: str) -> str:
        return posixpath.join(self._tree.subfolder, name)

    def _read_lock(self) -> str:
        """Nix must never read a lock that root has not, or a shared one could be made from it."""
        file = self._top / self._in_flake("flake.lock")
        if not os.path.lexists(file):
            return ""
        inside = Path(os.path.realpath(file)).is_relative_to(self._top.resolve())
        if not (inside and file.is_file() and file.stat().st_size <= _LOCK_SIZE):
            raise Refused("invalid", f"flake.lock must be a file of at most {_LOCK_SIZE:,} bytes.")
        return file.read_text(encoding="utf-8", errors="replace")
