"""Brings this host in line with the configuration. Done twice, it only restarts the daemons."""

import os
import subprocess
import sys
from pathlib import Path

from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.deploy import units

UNIT_FOLDER = Path("/etc/systemd/system")

_USERS = Path("/etc/sysusers.d/genie-agent.conf")
_HOMES = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


class InstallFailed(Exception):
    pass


def check_host() -> None:
    if os.geteuid() != 0:
        raise InstallFailed("only uid 0 can install. Run this with sudo.")
    if not os.path.isdir("/run/systemd/system"):
        raise InstallFailed("systemd is not running here. Use `genie up`.")
    if os.path.exists("/etc/NIXOS"):
        raise InstallFailed("on NixOS, use the module: services.genie-agent.")
    _refuse_hidden("Genie itself", sys.prefix, "Install it in a venv such as /opt/genie-agent")


def write_starting_configuration(file: Path) -> bool:
    """Never over one that is there."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("x") as stream:
            stream.write(units.template("config.toml"))
    except FileExistsError:
        return False
    return True


def set_up(config: Config) -> None:
    rendered = units.render(config)
    _refuse_hidden("the configuration", config.file or "", "Move it to /etc/genie-agent")
    accounts = {config.account(daemon): daemon for daemon in config.daemons}
    _USERS.parent.mkdir(exist_ok=True)
    _USERS.write_text("".join(f'u {user} - "genie-{name}"\n' for user, name in accounts.items()))
    _run("systemd-sysusers", str(_USERS))
    if (UNIT_FOLDER / units.TARGET).exists():
        # While the old units are loaded, so that daemons no longer configured stop too.
        _run("systemctl", "stop", units.TARGET, *_installed_units())
    for old in UNIT_FOLDER.glob(f"genie-*.service.d/{units.DROP_IN}"):
        old.unlink()
    units.write(rendered, UNIT_FOLDER)
    _run("systemctl", "daemon-reload")


def start(config: Config) -> list[str]:
    """Returns the services that did not come up."""
    _run("systemctl", "reset-failed", "genie-*")
    _run("systemctl", "enable", "--now", units.TARGET)
    services = [f"genie-{daemon}" for daemon in config.daemons]
    return [name for name in services if subprocess.call(["systemctl", "-q", "is-active", name])]


def _installed_units() -> list[str]:
    return _run("systemctl", "show", "--value", "--property=ConsistsOf", units.TARGET).split()


def _refuse_hidden(what: str, path: str, remedy: str) -> None:
    if folder := next((x for x in _HOMES if Path(path).resolve().is_relative_to(x)), None):
        raise ConfigError(f"{what} lies under {folder}, which the daemons cannot see. {remedy}.")


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InstallFailed(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
