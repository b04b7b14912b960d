"""Listening sockets that systemd holds open, so that a restart refuses no connection."""

import os
import socket
from pathlib import Path

from genie_agent.config.locate import ConfigError

_FIRST_DESCRIPTOR = 3
_inherited: dict[str | tuple[str, int], socket.socket] = {}


def inherit() -> bool:
    """Takes the sockets that were passed to this process, and says whether there were any."""
    # Under PrivatePIDs=, systemd 257 names process 1 by the number that it has outside.
    if "LISTEN_PID" in os.environ and os.getpid() in (1, int(os.environ["LISTEN_PID"])):
        for number in range(int(os.environ["LISTEN_FDS"])):
            passed = socket.socket(fileno=_FIRST_DESCRIPTOR + number)
            passed.set_inheritable(False)
            name = passed.getsockname()
            _inherited[name if passed.family == socket.AF_UNIX else name[:2]] = passed
    return bool(_inherited)


def claim(address: Path | tuple[str, int]) -> socket.socket | None:
    """None where the daemon makes its own sockets."""
    name = str(address) if isinstance(address, Path) else address
    if _inherited and name not in _inherited:
        problem = f"systemd passed no {name}, so the units are older than the configuration"
        raise ConfigError(f"{problem}. Run `genie install`.")
    return _inherited.get(name)
