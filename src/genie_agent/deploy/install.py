"""Brings this host in line with the configuration. Done twice, it only restarts the daemons."""

import os
import re
import subprocess
import sys
from pathlib import Path

from genie_agent.config.community import Matrix
from genie_agent.config.locate import ConfigError
from genie_agent.config.models import Model, ServedModel
from genie_agent.config.schema import Config
from genie_agent.core.trust import PUBLIC, TRUSTED
from genie_agent.deploy import units

UNIT_FOLDER = Path("/etc/systemd/system")

_USERS = Path("/etc/sysusers.d/genie-agent.conf")
_OWN_UNIT = re.compile(
    r"genie-(agent\.target|(root|guard|matrix|channel|dispatcher@|expert@|link-\w+)\.(service|socket))"
)
_HOMES = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


class InstallFailed(Exception):
    pass


def check_host() -> None:
    check_systemd()
    _refuse_hidden("Genie itself", sys.prefix, "Install it in a venv such as /opt/genie-agent")


def check_systemd() -> None:
    if os.geteuid() != 0:
        raise InstallFailed("only uid 0 can change units. Run this with sudo.")
    if not os.path.isdir("/run/systemd/system"):
        raise InstallFailed("systemd is not running here. Use `genie up`.")
    if os.path.exists("/etc/NIXOS"):
        raise InstallFailed("on NixOS, use the module: services.genie-agent.")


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
    for key, path in _read_by_daemons(config).items():
        _refuse_hidden(f"{key}: {path}", str(path), "Move it to /etc/genie-agent or /srv")
    users = {config.account(daemon): daemon for daemon in config.daemons}
    _USERS.parent.mkdir(exist_ok=True)
    _USERS.write_text("".join(f'u {user} - "genie-{name}"\n' for user, name in users.items()))
    _run("systemd-sysusers", str(_USERS))
    _take_down()
    units.write(rendered, UNIT_FOLDER)
    _run("systemctl", "daemon-reload")


def start(config: Config) -> list[str]:
    """Returns the services that did not come up."""
    _run("systemctl", "reset-failed", "genie-*")
    _run("systemctl", "enable", "--now", units.TARGET)
    services = [f"genie-{daemon}" for daemon in config.daemons]
    return [name for name in services if subprocess.call(["systemctl", "-q", "is-active", name])]


def remove() -> None:
    """Leaves the configuration, the state and its accounts, and the operator's drop-ins."""
    if (UNIT_FOLDER / units.TARGET).exists():
        _run("systemctl", "disable", units.TARGET)
    _take_down()
    _USERS.unlink(missing_ok=True)
    _run("systemctl", "daemon-reload")
    _run("systemctl", "reset-failed", "genie-*")


def installed_units() -> list[Path]:
    return [file for file in UNIT_FOLDER.glob("genie-*") if _OWN_UNIT.fullmatch(file.name)]


def accounts() -> list[str]:
    return re.findall(r"(?m)^u (\S+)", _USERS.read_text()) if _USERS.exists() else []


def state_folders() -> list[Path]:
    """From the units, since the configuration may be broken or gone."""
    texts = (file.read_text() for file in installed_units())
    names = (name for text in texts for name in re.findall(r"(?m)^StateDirectory=(.+)", text))
    every = {name.replace("%i", tier) for name in names for tier in (PUBLIC, TRUSTED)}
    return sorted(filter(Path.exists, (units.STATE_ROOT / name for name in every)))


def _take_down() -> None:
    if (UNIT_FOLDER / units.TARGET).exists():
        # While the old units are loaded, so that daemons no longer configured stop too.
        parts = _run("systemctl", "show", "--value", "--property=ConsistsOf", units.TARGET)
        _run("systemctl", "stop", units.TARGET, *parts.split())
    for file in installed_units():
        file.unlink()
    for drop_in in UNIT_FOLDER.glob(f"genie-*.service.d/{units.DROP_IN}"):
        drop_in.unlink()
        if not any(drop_in.parent.iterdir()):
            drop_in.parent.rmdir()


def _read_by_daemons(config: Config) -> dict[str, Path]:
    """The paths that they open themselves."""
    paths = {f"notes.{name}.folder": bank.folder for name, bank in config.notes.items()}
    tables: dict[str, ServedModel | Matrix | None]
    tables = {"model": config.model, "guard.model": config.guard.model, "matrix": config.matrix}
    tables |= {f"{k}.standby": x.standby for k, x in tables.items() if isinstance(x, Model)}
    paths |= {f"{key}.ca_file": x.ca_file for key, x in tables.items() if x and x.ca_file}
    experts = config.experts.by_tier.items()
    paths |= {f"experts.{tier}.memory_dir": x.memory_dir for tier, x in experts if x.memory_dir}
    return paths if config.load_credential else paths | config.credential_files


def _refuse_hidden(what: str, path: str, remedy: str) -> None:
    if folder := next((x for x in _HOMES if Path(path).resolve().is_relative_to(x)), None):
        raise ConfigError(f"{what} lies under {folder}, which the daemons cannot see. {remedy}.")


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InstallFailed(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
