"""Runs the daemons as child processes, and restarts any that dies."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

from genie_agent.cli.errors import CommandFailed
from genie_agent.config.locate import EMBEDDED_SOCKET, LOG_LEVEL, ConfigError
from genie_agent.config.schema import Config
from genie_agent.daemon.lock import hold_lock
from genie_agent.llm.embedded import catalog

_BAD_CONFIGURATION = 2
_STABLE_AFTER_S = 10
_LONGEST_PAUSE_S = 10
_STOP_TIMEOUT_S = 10


class Supervisor:
    def __init__(self, config: Config, *, for_one_call: bool, guard_alone: bool = False) -> None:
        self._config = config
        self._for_one_call = for_one_call
        self._daemons = [name for name in config.daemons if name != "matrix" or not for_one_call]
        self._model = config.model
        if guard_alone:
            self._daemons, self._model = ["guard"], config.guard.model
        self._env = dict(os.environ)
        if for_one_call:
            self._env[LOG_LEVEL] = "warning"
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._keepers: list[threading.Thread] = []
        self._starting = threading.Lock()
        self._stopping = threading.Event()
        self._refused: str | None = None

    def start(self) -> None:
        tape = self._config.tape
        needs_model = self._config.links.here == "root" and not (tape and tape.mode == "replay")
        if needs_model and self._model is None:
            self._start_embedded_model()
        options = ["--config", self._config.file] if self._config.file else []
        for name in self._daemons:
            self._keep(f"genie-{name}", [*f"genie_agent.{name}".split("@"), *options])

    def check(self, wait_s: float | None = 0) -> None:
        """Raises once a daemon has refused to start, which restarting would not mend."""
        if self._stopping.wait(wait_s) and self._refused:
            raise ConfigError(f"{self._refused} cannot run with this set-up.")

    def reload(self) -> None:
        for name in self._daemons:
            if process := self._processes.get(f"genie-{name}"):
                process.send_signal(signal.SIGHUP)

    def stop(self) -> None:
        with self._starting:
            self._stopping.set()
        # Root goes before what it calls, or it would tell askers that those are unavailable.
        for process in reversed(self._processes.values()):
            process.terminate()
            try:
                process.wait(_STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                process.kill()
        for keeper in self._keepers:
            keeper.join()

    def _keep(self, name: str, module: list[str]) -> None:
        # The signal comes when the starting thread ends, so each daemon has one to itself.
        command = ["setpriv", "--pdeathsig", "TERM", sys.executable, "-P", "-m", *module]
        started = threading.Event()
        keeper = threading.Thread(target=self._restart_loop, args=(name, command, started))
        keeper.daemon = True  # Or a second signal, by cutting `stop` short, would hang the exit.
        self._keepers.append(keeper)
        keeper.start()
        started.wait()

    def _restart_loop(self, name: str, command: list[str], started: threading.Event) -> None:
        pause_s = 0.0
        while True:
            try:
                with self._starting:
                    if self._stopping.is_set():
                        return
                    process = self._processes[name] = subprocess.Popen(
                        command, env=self._env, stdin=subprocess.DEVNULL, stdout=2, process_group=0
                    )
            finally:
                started.set()
            since = time.monotonic()
            status = process.wait()
            # With someone waiting at the terminal, a daemon that keeps dying at once is given up.
            if status == _BAD_CONFIGURATION or (
                self._for_one_call and status > 0 and pause_s > 0.2
            ):
                self._refused = name
                self._stopping.set()
            stable = time.monotonic() - since > _STABLE_AFTER_S or status < 0
            pause_s = 0.05 if stable else min(pause_s * 2 + 0.1, _LONGEST_PAUSE_S)
            if self._stopping.wait(pause_s):
                return
            print(f"genie: {name} ended with status {status}; restarting it", file=sys.stderr)

    def _start_embedded_model(self) -> None:
        if catalog.missing_packages():
            raise ConfigError(
                "model: none is configured. Add a [model] table, or install Genie with its "
                "`embedded` extra to have it serve one itself."
            )
        module = "genie_agent.llm.embedded"
        if not catalog.installed() and subprocess.call([sys.executable, "-Pm", module, "fetch"]):
            raise CommandFailed("the embedded model could not be fetched.")
        path = self._env[EMBEDDED_SOCKET] = str(self._config.runtime_dir / "model.sock")
        self._keep("the embedded model", [module, "serve", path])
        first = self._processes["the embedded model"]
        while first.poll() is None:
            if _is_healthy(path):
                return
            time.sleep(0.05)
        raise CommandFailed("the embedded model did not start.")


def _is_healthy(path: str) -> bool:
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as server:
        server.connect(path)
        server.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        return server.recv(64).startswith(b"HTTP/1.1 200")
    return False


@contextlib.contextmanager
def supervise(
    config: Config, *, for_one_call: bool = False, guard_alone: bool = False
) -> Iterator[Supervisor]:
    """Raises AlreadyRunning if another command supervises these daemons."""
    if config.user:
        remedy = "Run `systemctl start genie-agent.target`, or remove the key"
        raise ConfigError(f"user: it is set, so systemd runs the daemons. {remedy}.")
    if for_one_call and config.links.here != "root":
        raise ConfigError("links.here: root is on another host. Run this command there.")
    with hold_lock(config.runtime_dir / "up.lock", "Genie"):
        supervisor = Supervisor(config, for_one_call=for_one_call, guard_alone=guard_alone)
        try:
            supervisor.start()
            yield supervisor
        finally:
            supervisor.stop()
