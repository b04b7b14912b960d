"""The life of a Job: staged, started or adopted, followed to its end, and removed."""

import asyncio
import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakValueDictionary

import structlog

from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.root.evaluation import nix
from genie_agent.root.evaluation.backend import Run
from genie_agent.root.evaluation.inputs import Inputs
from genie_agent.root.evaluation.kubernetes import manifest, outcome
from genie_agent.root.evaluation.kubernetes.api import Api, ApiError, Object, connect
from genie_agent.root.evaluation.kubernetes.volume import Layout, Volume
from genie_agent.sandbox.capture import Finished

log = structlog.get_logger()

_SCRIPT = Path(__file__).with_name("run.sh").read_bytes()
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0
# How long past a Job's deadline root waits to hear of it.
_GRACE_S = 30
# A network policy drops packets, so a download would hang. With this, it fails at once.
_NO_NETWORK = {"all_proxy": "none://none"}


class Jobs:
    def __init__(self, config: Config, inputs: Inputs) -> None:
        assert config.eval.kubernetes
        self._config = config
        self._cluster = config.eval.kubernetes
        self._deadline_s = manifest.deadline_s(config.eval, self._cluster)
        self._inputs = inputs
        self._volume = Volume(self._cluster.folder, config.eval.input_cache_size)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._root_is_stopping = False

    async def run(self, run: Run) -> Finished:
        try:
            return nix.without_store_prefix(await self._run(run), Layout.tmp)
        except (ApiError, ConfigError, OSError) as error:
            log.error("cannot evaluate on Kubernetes", problem=str(error))
            refusal = Refused("unavailable", "Genie cannot evaluate on its cluster just now.")
            raise refusal from error

    async def forget(self, thread: str) -> None:
        for name in await asyncio.to_thread(self._volume.jobs, _prefix(thread)):
            # A turn that is following its Job is about to be cancelled, and deletes it then.
            await (self._volume.remove if self._lock(name).locked() else self._discard)(name)

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        async def discard_unclaimed(names: list[str]) -> None:
            await asyncio.sleep(self._deadline_s)
            for name in names:
                await self._discard(name)

        sweep = asyncio.create_task(discard_unclaimed(self._volume.jobs()))
        try:
            yield
        finally:
            self._root_is_stopping = True
            sweep.cancel()

    async def _run(self, run: Run) -> Finished:
        settings, layout = self._config.eval, Layout()
        builds = run.trusted and bool(settings.builders)
        async with self._inputs.lent(layout, run.inputs), self._volume.holding_inputs(layout):
            files = self._own_files(run, layout, builds=builds)
            # All that decides the result, so that a restarted root arrives at the same name.
            inputs = sorted(layout.inputs)
            name = _prefix(run.owner.name) + _hash(run.owner, run.digest, files, inputs, settings)
            job = manifest.job(
                name, layout, settings, self._cluster, builds=builds, online=run.online
            )
            async with self._lock(name), connect(self._config) as api:
                try:
                    exists = await api.job(name)
                    if exists and self._volume.jobs(name):
                        log.info("adopted an evaluation", job=name)
                    else:
                        if exists:  # It was given up while the API was out of reach.
                            await api.delete(name)
                        await self._volume.stage(name, layout, files)
                        await api.create(job)
                    return await self._follow(api, name)
                finally:
                    if not self._root_is_stopping:
                        await self._remove(name)

    def _own_files(self, run: Run, layout: Layout, *, builds: bool) -> dict[str, bytes]:
        settings, files = self._config.eval, {"run.sh": _SCRIPT}
        more = nix.trusted_settings(settings) if run.trusted else {}
        env = nix.environment(layout.tmp, settings, more) | ({} if run.online else _NO_NETWORK)
        if builds:
            env |= {"NIX_SSHOPTS": "-F /genie/ssh_config", "SHELL": "/bin/sh"}
            files["ssh_config"] = manifest.ssh_config(settings.builders).encode()
        # The programs are the image's, not this host's.
        del env["PATH"]
        _, *arguments = run.command(layout)
        words = [*(f"{name}={value}" for name, value in env.items()), "nix", *arguments]
        if any("\0" in word for word in words):
            raise Refused("invalid", "An expression cannot hold a NUL character.")
        return files | {"command": "".join(f"{word}\0" for word in words).encode()}

    async def _follow(self, api: Api, name: str) -> Finished:
        clock = asyncio.get_running_loop().time
        began, pause = clock(), _FIRST_PAUSE_S
        # The Pod as last seen, since the deadline deletes it.
        seen: Object | None = None
        while True:
            overdue = clock() - began > self._deadline_s + _GRACE_S
            try:
                job, pod = await _look(api, name)
                seen = pod or seen
                if interrupted := outcome.interruption(job, seen):
                    return interrupted
                if pod and (status := outcome.exit_status(pod)) is not None:
                    output = await api.log(pod, manifest.CONTAINER, outcome.LOG_SIZE)
                    return outcome.from_log(status, output)
                if (
                    not outcome.has_started(seen)
                    and clock() - began > self._cluster.start_timeout_s
                ):
                    log.warning("a Pod never started", job=name, status=seen and seen["status"])
                    return outcome.never_started(seen)
                if overdue:
                    return outcome.TIMED_OUT
            except ApiError as error:
                if overdue or not error.may_pass:
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 1.2, _LONGEST_PAUSE_S)

    async def _discard(self, name: str) -> None:
        async with self._lock(name):
            await self._remove(name)

    async def _remove(self, name: str) -> None:
        try:
            async with connect(self._config) as api:
                await api.delete(name)
        except (ApiError, ConfigError) as error:
            log.warning("a Job is left to its deadline and TTL", job=name, problem=str(error))
        finally:
            await self._volume.remove(name)

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())


async def _look(api: Api, name: str) -> tuple[Object | None, Object | None]:
    job = await api.job(name)
    pod = await api.pod_of(job) if job else None
    if pod and "deletionTimestamp" in pod["metadata"]:
        # At the deadline the Job is marked before its Pod is deleted, perhaps just now.
        job = await api.job(name)
    return job, pod


def _prefix(thread: str) -> str:
    return f"genie-{_hash(thread)[:12]}-"


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
