"""A daemon's life: read the configuration, serve until a signal, and exit with a clear status."""

import argparse
import asyncio
import contextlib
import faulthandler
import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from typing import Any

from genie_agent.config import locate
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.daemon import systemd
from genie_agent.daemon.lock import AlreadyRunning, hold_lock
from genie_agent.daemon.logs import last_words
from genie_agent.daemon.reload import Reloader, read_as_daemon
from genie_agent.wire import activation

Service = Callable[[Config], AbstractAsyncContextManager[object]]
# Gives the running service its new settings. Only root and genie-matrix have any.
Apply = Callable[[Any, Config], None]


def run_daemon(name: str, tiers: Sequence[str] = ()) -> None:
    """Runs the `service` of the package `name`, for one of `tiers` if there are any."""
    parser = argparse.ArgumentParser(prog=f"genie-{name}")
    parser.add_argument("--config", metavar="FILE", help="default: $GENIE_CONFIG")
    if tiers:
        parser.add_argument("tier", choices=tiers)
    arguments = parser.parse_args()
    # As process 1 under PrivatePIDs=, it would ignore any signal that has no handler.
    signal.signal(signal.SIGTERM, lambda _number, _frame: os._exit(0))
    faulthandler.enable()  # Shows where it hung, when the watchdog sends SIGABRT.
    file = locate.find(arguments.config)
    os.umask(0o077)
    # structlog and httpx load these whenever they are installed, for 9 MiB that no daemon uses.
    sys.modules.update(dict.fromkeys(["rich", "h2", "httpx._main"]))  # type: ignore[arg-type]
    module = importlib.import_module(f"genie_agent.{name}.service")
    service, reload = module.service, getattr(module, "reload", None)
    if tiers:
        name, service = f"{name}@{arguments.tier}", partial(service, tier=arguments.tier)
    try:
        config = read_as_daemon(file)
        if config.links.by_name and name not in config.daemons:
            raise ConfigError(f"links: this host runs only {', '.join(config.daemons)}.")
        with _alone(name, config):
            asyncio.run(_serve(service, config, reload))
    except Exception as error:
        sys.exit(_explain(name, error))


def _alone(name: str, config: Config) -> AbstractContextManager[None]:
    if activation.inherit():
        return contextlib.nullcontext()  # systemd runs one of each.
    if config.user:
        raise ConfigError(f"user: it is set, so start this with `systemctl start genie-{name}`.")
    return hold_lock(config.runtime_dir / f"{name}.lock", f"genie-{name}")


def _explain(name: str, error: BaseException) -> int:
    """Says why the daemon ends, and gives its status: 2 if a restart would not mend it."""
    while isinstance(error, BaseExceptionGroup):  # A task in the service's task group died.
        error = error.exceptions[0]
    if isinstance(error, ConfigError | AlreadyRunning):
        last_words(f"genie-{name}: {error}")
        return 2
    # The message could quote a user, unless it is the system's or Genie's own.
    cause = repr(error) if isinstance(error, OSError | Refused) else type(error).__name__
    traceback.print_tb(error.__traceback__)
    last_words(f"genie-{name}: stopped by an unexpected error: {cause}")
    return 1


async def _serve(service: Service, config: Config, reload: Apply | None) -> None:
    loop = asyncio.get_running_loop()
    if sys.version_info < (3, 12):  # Its default spends a thread on each child process.
        with contextlib.suppress(OSError, AttributeError):  # Not every build has pidfds.
            os.close(os.pidfd_open(os.getpid()))
            watcher = asyncio.PidfdChildWatcher()
            watcher.attach_loop(loop)
            asyncio.set_child_watcher(watcher)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    hung_up = asyncio.Event()
    loop.add_signal_handler(signal.SIGHUP, hung_up.set)
    async with service(config) as running, asyncio.TaskGroup() as tasks:
        chores = [systemd.feed_watchdog(), systemd.reap_orphans()]
        if reload:
            chores.append(Reloader(config, partial(reload, running)).follow(hung_up))
        started = [tasks.create_task(chore) for chore in chores]
        gc.collect()
        gc.freeze()  # What start-up made stays for good, so collections need not walk it.
        systemd.notify("READY=1")
        await stop.wait()
        systemd.notify("STOPPING=1")
        for task in started:
            task.cancel()
