"""Folders, credential files, the jail and Nix."""

import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from genie_agent.cli.checks.finding import Finding
from genie_agent.cli.checks.kubernetes import check_cluster
from genie_agent.cli.checks.memory import check_memory
from genie_agent.cli.link import call_if_running
from genie_agent.config import cleartext
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import one_line
from genie_agent.root import preflight
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.evaluation.query import Query
from genie_agent.root.worktrees.trees import Tree
from genie_agent.sandbox.host import BASELINE, Sandbox
from genie_agent.sandbox.system import find_program
from genie_agent.wire.envelope import Refused

_UPGRADE = "On Debian, `genie install-nix` gives Genie a recent Nix, and leaves the system's alone."


async def check_host(config: Config) -> AsyncIterator[Finding]:
    for key in ("state_dir", "runtime_dir"):
        yield _folder(key, getattr(config, key))
    for key, file in config.credential_files.items():
        yield _credential(config, key, file)
    if "root" in config.daemons and config.eval.backend == "local":
        yield check_memory(config)


async def check_evaluation(config: Config) -> AsyncIterator[Finding]:
    if config.eval.builders and not find_program("ssh"):
        yield Finding("FAIL", "builders", "ssh is not on PATH. Install OpenSSH's client.")
    for program, package in (("git", "git"), ("rg", "ripgrep")):
        if not find_program(program):
            yield Finding("FAIL", program, f"{program} is not on PATH. Install {package}.")
    try:
        sandbox = await preflight.check(config)
    except ConfigError as error:
        yield Finding("FAIL", "start-up", str(error))
        return
    if sandbox.jailed:
        yield Finding("ok", "jail", "bubblewrap, with own namespaces and a seccomp filter")
    else:
        yield Finding("FAIL", "jail", f"{BASELINE}. {sandbox.problem}")
    evaluation = check_cluster if config.eval.backend == "kubernetes" else _evaluation
    yield await evaluation(config, sandbox)


def _folder(key: str, folder: Path) -> Finding:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Finding("FAIL", key, f"this user cannot write in {nearest}. Choose another folder.")
    if nearest == folder and folder.stat().st_mode & 0o022:
        return Finding("warn", key, f"others can replace its files. Run chmod go-w {folder}")
    return Finding("ok", key, str(folder))


def _credential(config: Config, key: str, file: Path) -> Finding:
    try:
        cleartext.refuse_public(config, key)
    except ConfigError as error:
        return Finding("FAIL", "credential", str(error))
    if not os.access(file, os.R_OK):
        return Finding(
            "FAIL", "credential", f"{key}: cannot read {file}. Create it, or fix the path."
        )
    if file.stat().st_mode & 0o007:
        return Finding("warn", "credential", f"{key}: anyone can read it. Run chmod 600 {file}")
    return Finding("ok", "credential", f"{key}: {file}")


async def _evaluation(config: Config, sandbox: Sandbox) -> Finding:
    settings = config.eval
    with tempfile.TemporaryDirectory(prefix="genie-") as folder:
        evaluator = Evaluator(
            config.model_copy(update={"state_dir": Path(folder)}), sandbox, Redactor()
        )
        flake = Path(folder, "flake")
        flake.mkdir()
        (flake / "flake.nix").write_text("{ outputs = _: { version = builtins.nixVersion; }; }")
        try:
            result = (await evaluator.evaluate(Tree("probe", ""), flake, Query("version"))).result
        except Refused as refusal:
            return Finding("FAIL", "nix", f"{refusal} {_UPGRADE}")
    if result.exit:
        problem = one_line(result.stderr_tail)
        return Finding("FAIL", "nix", f"{problem}. Check [eval]'s limits.")
    running = call_if_running(config.file, "read_status", {}) or {"isolation": ""}
    by = "cgroup" if "cgroup" in running["isolation"] else "rlimit"
    # The kernel exempts uid 0 from the rlimit on processes.
    processes = (
        f"{settings.processes_max} processes by {by}"
        if by == "cgroup" or os.getuid() or config.user
        else "no limit on processes for uid 0"
    )
    disk = (
        f"{settings.disk_max >> 20:,} MiB of disk by {'tmpfs' if sandbox.jailed else 'file size'}"
    )
    memory = f"{settings.memory_max >> 20:,} MiB of memory by {by}"
    limits = ", ".join([f"{settings.timeout_s:g} s", memory, disk, processes])
    return Finding("ok", "nix", f"{result.stdout_tail.strip(chr(34))} evaluates; limits: {limits}")
