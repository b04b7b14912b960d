"""Who can read what, and whether a system installation matches its configuration."""

import importlib.util
import pwd
import stat
import subprocess
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.text import one_line, printable
from genie_agent.deploy import units
from genie_agent.deploy.install import UNIT_FOLDER

_PTRACE_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
_INSTALL = "Run `genie install`."


async def check_system(config: Config) -> AsyncIterator[Finding]:
    if config.user is None:
        return
    yield _units(config)
    services = [f"genie-{daemon}.service" for daemon in config.daemons]
    failed = _output("systemctl", "list-units", "--failed", "--plain", "--no-legend", "genie-*")
    for unit in (line.split()[0] for line in failed.splitlines()):
        if unit not in services:  # Those are reported with their cause.
            yield Finding("FAIL", "units", f"{unit} has failed. See `systemctl status {unit}`.")
    for daemon in config.daemons:
        account = config.account(daemon) or ""
        try:
            problems = list(_access(config, daemon, pwd.getpwnam(account)))
        except KeyError:
            problems = [f"there is no account {account}. {_INSTALL}"]
        for problem in problems:
            yield Finding("FAIL", daemon, problem)
        if not problems:
            yield Finding("ok", daemon, f"runs as {account}; its files are closed to the others")
    if importlib.util.find_spec("systemd") is None:
        yield Finding("warn", "journal", "entries have no fields. Install the `systemd` extra.")
    if config.experts.by_tier and not (_PTRACE_SCOPE.exists() and int(_PTRACE_SCOPE.read_text())):
        problem = "a process may read the memory of its user's others, and so an expert's token"
        yield Finding("warn", "ptrace", f"{problem}. Set kernel.yama.ptrace_scope to 1.")


def problem_with_unit(daemon: str) -> str | None:
    """Why systemd is not running it, and the remedy."""
    unit = f"genie-{daemon}.service"
    shown = _output("systemctl", "show", "--property=ActiveState,SubState,InvocationID", unit)
    facts = dict(line.split("=", 1) for line in shown.splitlines())
    match facts.get("ActiveState"):
        case "active" | "reloading":
            return None
        case None:
            return "systemd does not answer. Remove `user`, and run `genie up`."
        case "inactive":
            return f"{unit} is not running. Run `systemctl start {units.TARGET}`."
        case _ if facts["SubState"] == "start":
            return f"{unit} is still starting. Try again."
    run = f"_SYSTEMD_INVOCATION_ID={facts['InvocationID']}"
    said = _output("journalctl", "--quiet", "--priority=err", "--lines=3", "--output=cat", run)
    cause = one_line(printable(said)).removeprefix(f"genie-{daemon}: ").rstrip(".")
    remedy = f"See `journalctl -u {unit}`, and then restart it"
    return f"{unit} has failed{': ' if cause else ''}{cause}. {remedy}."


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
    except FileNotFoundError:
        return ""


def _units(config: Config) -> Finding:
    if Path("/etc/NIXOS").exists():
        return Finding("ok", "units", "NixOS builds them with the configuration")
    try:
        wanted = units.render(config)
    except ConfigError as error:
        return Finding("FAIL", "units", str(error))
    for name, text in wanted.items():
        file = UNIT_FOLDER / name
        if not (file.exists() and file.read_text() == text):
            return Finding("FAIL", "units", f"{file} is missing or out of date. {_INSTALL}")
    return Finding("ok", "units", f"those in {UNIT_FOLDER} match the configuration")


def _access(config: Config, daemon: str, user: pwd.struct_passwd) -> Iterator[str]:
    folder, mode = config.state_of(daemon), units.state_mode(config, daemon)
    if folder.exists():
        if stat.S_IMODE(folder.stat().st_mode) & ~mode:
            yield f"others can enter {folder}. Run chmod {mode:o} {folder}"
        entries = [folder, *folder.iterdir()]
        kept = (each for each in entries if each not in _memories(config))
        if foreign := next((each for each in kept if each.lstat().st_uid != user.pw_uid), None):
            yield f"{foreign} is another user's. Run chown -R {user.pw_name}: {foreign}"
    for key, file in config.credentials_of(daemon).items():
        if key.startswith("redactor.") or not file.exists():
            continue
        # systemd reads it as uid 0, and otherwise the daemon does.
        owners = {user.pw_uid, 0} if config.load_credential else {user.pw_uid}
        if file.stat().st_uid not in owners:
            owner = "root" if config.load_credential else user.pw_name
            yield f"{key}: {file} is another user's. Run chown {owner}: {file}"


def _memories(config: Config) -> list[Path | None]:
    return [expert.memory_dir for expert in config.experts.by_tier.values()]
