"""Fills in the unit templates for one configuration."""

import re
import sys
import sysconfig
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from string import Template

from genie_agent.config import locate
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config

TARGET = "genie-agent.target"
DROP_IN = "credentials.conf"

STATE_ROOT = Path("/var/lib")
_SHARED_PARTS = ("unit", "daemon", "jails")
_UNITS = ("root.service", "guard.service", "matrix.service", "dispatcher@.service", "agent.target")


def template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text()


def render(config: Config) -> dict[str, str]:
    """Each file's text by its path. The target starts only the daemons that are configured."""
    if config.user is None:
        remedy = f'Add user = "genie-agent" at the top of {config.file}'
        raise ConfigError(f"user: under systemd, each daemon has an account. {remedy}.")
    if STATE_ROOT not in config.state_dir.parents:
        remedy = "Choose a folder there, and mount another disk on it if need be"
        raise ConfigError(f"state_dir: systemd keeps state under {STATE_ROOT}. {remedy}.")
    services = [f"genie-{daemon}.service" for daemon in config.daemons]
    cluster = config.eval.kubernetes if config.eval.backend == "kubernetes" else None
    values = {
        "cluster_folder": f'"{_plain(cluster.folder)}"' if cluster else "",
        "programs": _plain(_programs()),
        "config": _plain(config.file or locate.SYSTEM_FILE),
        "user": config.user,
        "state": _plain(config.state_dir.relative_to(STATE_ROOT), spaces=False),
        "state_mode": f"{state_mode(config, 'root'):04o}",
        "services": " ".join(services),
        "root_needs": " ".join(takewhile(lambda name: name != "genie-root.service", services)),
        "root_sockets": " ".join(_root_sockets(config)),
    }
    values |= {part: _fill(f"{part}.conf", values).strip() for part in _SHARED_PARTS}
    units = {f"genie-{name}": _fill(f"genie-{name}", values) for name in _UNITS}
    drop_ins = {f"genie-{d}.service.d/{DROP_IN}": _credentials(config, d) for d in config.daemons}
    return units | _sockets(config, config.user) | _links(config) | drop_ins


def render_exactly(config: Config) -> dict[str, str]:
    """A file for each unit in use, and no other. NixOS stops a unit only when its file goes."""
    units = render(config)
    used = [f"genie-{d}.{kind}" for d in config.daemons for kind in ("service", "socket")]
    used += _root_sockets(config) if "root" in config.daemons else []
    exact = {name: units[re.sub(r"@\w+", "@", name)] for name in [TARGET, *used]}
    return exact | {name: text for name, text in units.items() if name.endswith(DROP_IN)}


def write(units: dict[str, str], folder: Path) -> None:
    for name, text in units.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def state_mode(config: Config, daemon: str) -> int:
    """An expert must be able to pass through root's folder, if its memory lies there."""
    memories = filter(None, (expert.memory_dir for expert in config.experts.by_tier.values()))
    passable = daemon == "root" and any(config.state_dir in each.parents for each in memories)
    return 0o711 if passable else 0o700


def _root_sockets(config: Config) -> list[str]:
    names = ["root", *(["channel"] if config.matrix else [])]
    names += [
        f"link-{tier}" if tier in config.links.by_name else f"expert@{tier}"
        for tier in config.experts.by_tier
    ]
    return [f"genie-{name}.socket" for name in names]


def _sockets(config: Config, user: str) -> dict[str, str]:
    # By name: the path, the daemon that serves it, and the one that connects.
    sockets = {
        "root": (config.root_socket, "root", "root"),
        "guard": (config.guard_socket, "guard", "root"),
        "matrix": (config.matrix_socket, "matrix", "root"),
        "channel": (config.channel_socket, "root", "matrix"),
        "dispatcher@": (config.dispatcher_socket("TIER"), "dispatcher@%i", "root"),
        "expert@": (config.expert_socket("TIER"), "root", "dispatcher@%i"),
    }
    units = {}
    for name, (path, server, client) in sockets.items():
        account = config.account(client) or user
        operators = config.operator_group if name == "root" else None
        values = {
            "description": f"genie-{server}'s socket for "
            + ("the operator" if name == "root" else f"genie-{client}"),
            "path": f"{_plain(path.parent)}/{path.name.replace('TIER', '%i')}",
            "service": f"genie-{server}.service",
            "client": account,
            "group": _plain(operators or ""),
            "mode": "0660" if operators else "0600",
        }
        units[f"genie-{name}.socket"] = _fill("any.socket", values)
    return units


def _links(config: Config) -> dict[str, str]:
    """Away from root, the link takes the place of the one daemon's Unix socket."""
    units = {}
    for name, link in config.links.by_name.items():
        if config.links.here == "root":
            unit, server = f"link-{name}", "root"
        else:
            unit, server = ("guard",) * 2 if name == "guard" else ("dispatcher@", "dispatcher@%i")
        if link.listen:
            values = {"name": name, "address": _plain(link.listen)}
            values["service"] = f"genie-{server}.service"
            units[f"genie-{unit}.socket"] = _fill("link.socket", values)
    return units


def _credentials(config: Config, daemon: str) -> str:
    lines = ["[Service]"]
    for key, file in config.credentials_of(daemon).items() if config.load_credential else ():
        lines += [f"# {key}", f"LoadCredential={locate.credential_name(str(file))}:{_plain(file)}"]
    return "\n".join(lines) + "\n"


def _fill(name: str, values: dict[str, str]) -> str:
    return Template(template(name)).substitute(values)


def _plain(value: Path | str, *, spaces: bool = True) -> str:
    """Settings differ in how they are quoted, so a path that would need it is refused."""
    text = str(value)
    special = set("\"'\\$" + ("" if spaces else " :")).intersection(text)
    if special or not text.isprintable():
        raise ConfigError(f"{text!r} holds a character that is special in units. Rename it.")
    return text.replace("%", "%%")


def _programs() -> Path:
    """Where the daemons are: beside this command, unless it was run with `python -m`."""
    command = Path(sys.argv[0]).resolve()
    return command.parent if command.name == "genie" else Path(sysconfig.get_path("scripts"))
