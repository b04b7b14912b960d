"""One process of a kind at a time. The kernel frees the lock however its holder ends."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from genie_agent.config.locate import ConfigError


class AlreadyRunning(Exception):
    pass


@contextlib.contextmanager
def hold_lock(path: Path, holder: str) -> Iterator[None]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = path.open("w")
    except OSError as error:
        remedy = "Set state_dir and runtime_dir to folders that this user may write"
        raise ConfigError(f"cannot write in {path.parent}: {error.strerror}. {remedy}.") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning(f"{holder} is already running on {path.parent}.") from None
        yield
