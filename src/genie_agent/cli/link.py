"""The command's way to root: through the running daemons, or through ones started for the call."""

import contextlib
import time
from typing import TYPE_CHECKING, Any

from genie_agent.cli.errors import CommandFailed
from genie_agent.config import locate
from genie_agent.wire import blocking

if TYPE_CHECKING:
    from genie_agent.cli.supervisor import Supervisor

_RETRY_S = 0.02
_PATIENCE_S = 120
# How long a root that something else runs, such as systemd, gets to come back by itself.
_RESTART_GRACE_S = 5
_STOPPED = (
    "genie-root is not running. Run `systemctl start genie-agent.target`, "
    "or see why it stopped with `journalctl -u genie-root`."
)


def call_if_running(file: str | None, kind: str, body: dict[str, Any]) -> dict[str, Any] | None:
    socket = locate.root_socket(file)
    try:
        return blocking.call(socket, kind, body)
    except PermissionError:
        raise _not_operator(socket) from None
    except OSError:
        return None


class Link(contextlib.ExitStack):
    """Daemons that it started stop when it closes."""

    def __init__(self, file: str | None) -> None:
        super().__init__()
        self._file = file
        self._socket = locate.root_socket(file)
        self._supervisor: Supervisor | None = None
        self._was_up = False

    def call(self, kind: str, body: dict[str, Any], key: str | None = None) -> dict[str, Any]:
        """Outlasts a restart of root. Every request that comes through here is safe to repeat."""
        failures = 0
        # A question waits for the watchdog, which restarts a frozen root.
        patience_s = _PATIENCE_S if kind in ("ask", "follow") else blocking.PATIENCE_S
        while failures * _RETRY_S < _PATIENCE_S:
            try:
                reply = blocking.call(self._socket, kind, body, key, patience_s)
            except PermissionError:
                raise _not_operator(self._socket) from None
            except OSError:
                overdue = failures * _RETRY_S > _RESTART_GRACE_S
                if locate.is_system(self._file):
                    if overdue:
                        raise CommandFailed(_STOPPED) from None
                elif overdue or not self._was_up:
                    self._supervise()
                if self._supervisor:
                    self._supervisor.check()
                failures += 1
                time.sleep(_RETRY_S)
            else:
                self._was_up = True
                return reply
        raise CommandFailed(f"genie-root did not answer on {self._socket}. Try `genie doctor`.")

    def _supervise(self) -> None:
        from genie_agent.cli.supervisor import supervise
        from genie_agent.config.load import load
        from genie_agent.daemon.lock import AlreadyRunning

        if self._supervisor is None:
            with contextlib.suppress(AlreadyRunning):
                self._supervisor = self.enter_context(
                    supervise(load(self._file), for_one_call=True)
                )


def _not_operator(socket: str) -> CommandFailed:
    return CommandFailed(f"this user may not use {socket}. Use root's user, or set operator_group.")


def query(file: str | None, kind: str, body: dict[str, Any]) -> dict[str, Any]:
    """Asks root if it is running, and otherwise does the work in this process."""
    if (reply := call_if_running(file, kind, body)) is not None:
        return reply
    from genie_agent.cli import offline

    return offline.answer(file, kind, body)
