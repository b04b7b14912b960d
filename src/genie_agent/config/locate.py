"""Finds the configuration and the sockets, with so few imports that the command starts fast."""

import os
import tomllib
import zlib
from typing import Any

SYSTEM_FILE = "/etc/genie-agent/config.toml"
SYSTEM_STATE = "/var/lib/genie-agent"
SYSTEM_RUNTIME = "/run/genie-agent"
ROOT_SOCKET = "root.sock"
GUARD_SOCKET = "guard.sock"

# Environment variables by which a supervisor speaks to the daemons.
EMBEDDED_SOCKET = "GENIE_EMBEDDED_SOCKET"
LOG_LEVEL = "GENIE_LOG_LEVEL"


class ConfigError(Exception):
    """The set-up is wrong. The message names the key and the remedy."""


def find(given: str | None) -> str | None:
    """The file to read, or None where every default applies."""
    if named := given or os.environ.get("GENIE_CONFIG"):
        return os.path.abspath(os.path.expanduser(named))
    return next((file for file in (personal_file(), SYSTEM_FILE) if os.path.exists(file)), None)


def personal_file() -> str:
    return os.path.join(_xdg("XDG_CONFIG_HOME", "~/.config"), "config.toml")


def read(file: str | None) -> dict[str, Any]:
    """The file's raw settings, with both folders filled in."""
    settings: dict[str, Any] = {}
    if file:
        try:
            with open(file, encoding="utf-8-sig") as stream:
                settings = tomllib.loads(stream.read())
        except OSError as error:
            raise ConfigError(
                f"{file}: {error.strerror}. Check --config or GENIE_CONFIG."
            ) from None
        except UnicodeDecodeError:
            raise ConfigError(f"{file} is not UTF-8. Save it as UTF-8.") from None
        except ValueError as error:
            raise ConfigError(f"{file} is not valid TOML: {error}.") from None
        except RecursionError:
            raise ConfigError(f"{file} nests its values too deeply.") from None
    return with_folders(settings)


def with_folders(settings: dict[str, Any]) -> dict[str, Any]:
    if "user" in settings:
        system = {"state_dir": SYSTEM_STATE, "runtime_dir": SYSTEM_RUNTIME, "isolation": "required"}
        return system | settings
    settings = dict(settings)
    state = settings.setdefault("state_dir", _xdg("XDG_STATE_HOME", "~/.local/state"))
    settings.setdefault("runtime_dir", _xdg("XDG_RUNTIME_DIR", "") or f"{state}/run")
    return settings


def absolute(path: str, file: str | None) -> str:
    """Relative paths count from the file, so they mean the same to every process."""
    return os.path.abspath(os.path.join(os.path.dirname(file or ""), os.path.expanduser(path)))


def is_system(file: str | None) -> bool:
    """Whether systemd runs the daemons, each as a user of its own."""
    return "user" in read(file)


def credential_name(path: str) -> str:
    """What systemd calls its copy. A key that comes to name another file never gets this one."""
    return f"{zlib.crc32(os.fsencode(path)):08x}"


def root_socket(file: str | None) -> str:
    return os.path.join(absolute(str(read(file)["runtime_dir"]), file), ROOT_SOCKET)


def _xdg(variable: str, default: str) -> str:
    folder = os.environ.get(variable) or os.path.expanduser(default)
    return folder and os.path.join(folder, "genie-agent")
