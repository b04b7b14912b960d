"""A daemon's life: read the configuration, serve until a signal, and exit with a clear status."""

import argparse
import asyncio
import contextlib
import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial

from genie_agent.config import locate
from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.daemon.lock import AlreadyRunning, hold_lock

Service = Callable[[Config], AbstractAsyncContextManager[object]]


def run_daemon(name: str, tiers: Sequence[str] = ()) -> None:
    """Runs the `service` of the package `name`, for one of `tiers` if there are any."""
    parser = argparse.ArgumentParser(prog=f"genie-{name}")
    parser.add_argument("--config", metavar="FILE", help="default: $GENIE_CONFIG")
    if tiers:
        parser.add_argument("tier", choices=tiers)
    arguments = parser.parse_args()
    file = locate.find(arguments.config)
    os.umask(0o077)
    # httpx and structlog load these whenever they are installed, which costs each daemon 9 MiB.
    sys.modules.update(dict.fromkeys(("rich", "click", "pygments")))  # type: ignore[arg-type]
    service = importlib.import_module(f"genie_agent.{name}.service").service
    if tiers:
        name, service = f"{name}@{arguments.tier}", partial(service, tier=arguments.tier)
    try:
        config = load(file)
        with hold_lock(config.runtime_dir / f"{name}.lock", f"genie-{name}"):
            asyncio.run(_serve(service, config))
    except Exception as error:
        sys.exit(_explain(name, error))


def _explain(name: str, error: BaseException) -> int:
    """Says why the daemon ends, and gives its status: 2 if a restart would not mend it."""
    while isinstance(error, BaseExceptionGroup):  # A task in the service's task group died.
        error = error.exceptions[0]
    if isinstance(error, ConfigError | AlreadyRunning):
        print(f"genie-{name}: {error}", file=sys.stderr)
        return 2
    # The message could quote a user, unless it is the system's.
    cause = repr(error) if isinstance(error, OSError) else type(error).__name__
    traceback.print_tb(error.__traceback__)
    print(f"genie-{name}: stopped by an unexpected error: {cause}", file=sys.stderr)
    return 1


async def _serve(service: Service, config: Config) -> None:
    loop = asyncio.get_running_loop()
    if sys.version_info < (3, 12):  # Its default spends a thread on each child process.
        with contextlib.suppress(OSError):
            os.close(os.pidfd_open(os.getpid()))
            watcher = asyncio.PidfdChildWatcher()
            watcher.attach_loop(loop)
            asyncio.set_child_watcher(watcher)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    async with service(config):
        gc.collect()
        gc.freeze()  # What start-up made stays for good, so collections need not walk it.
        await stop.wait()
