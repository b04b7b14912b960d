"""Which device the stored keys belong to, in a file that commands may read at any time."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from genie_agent.config.schema import Config
from genie_agent.daemon.files import write_private

# Holds renewed tokens where they cannot go in `matrix.token_file`.
RENEWED_FILE = "login"
FOREIGN_KEYS = (
    "the token's device has keys that Genie does not hold, so encrypted rooms cannot work. "
    "Run `genie matrix login` for a device of its own."
)
FOREIGN_IDENTITY = (
    "the account has an identity that Genie does not hold, so its device is unsigned, and clients "
    "mark or hide its encrypted posts. Run `genie matrix sign` with the account's recovery key, "
    "or `genie matrix reset-identity`."
)


@dataclass(frozen=True)
class Device:
    user: str
    id: str
    fingerprint: str


def state_folder(config: Config) -> Path:
    return config.state_of("matrix")


def read_device(folder: Path, user: str) -> Device | None:
    try:
        device = Device(**json.loads((folder / "device.json").read_text()))
    except FileNotFoundError:
        return None
    return device if device.user == user else None


def write_device(folder: Path, device: Device) -> None:
    write_private(folder / "device.json", json.dumps(asdict(device)).encode())


def write_state(file: Path, data: bytes) -> None:
    """For files that a command may write as uid 0, and that the daemon must read."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(file, data)
    if os.geteuid() == 0:
        owner = file.parent.stat()
        os.chown(file, owner.st_uid, owner.st_gid, follow_symlinks=False)


def has_device(folder: Path) -> bool:
    return (folder / "device.json").exists()


def forget_device(folder: Path) -> None:
    (folder / "device.json").unlink(missing_ok=True)
