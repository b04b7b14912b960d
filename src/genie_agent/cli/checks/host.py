"""Folders, credential files, the jail and Nix."""

import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import one_line
from genie_agent.root import preflight
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.trees import Tree
from genie_agent.sandbox.host import BASELINE, Sandbox
from genie_agent.sandbox.system import find_program
from genie_agent.wire.envelope import Refused


async def check_host(config: Config) -> AsyncIterator[Finding]:
    for key in ("state_dir", "runtime_dir"):
        yield _folder(key, getattr(config, key))
    for key, file in config.credential_files.items():
        yield _credential(key, file)
    if not find_program("git"):
        yield Finding("FAIL", "git", "git is not on PATH. Install it.")
    try:
        sandbox = await preflight.check(config)
    except ConfigError as error:
        yield Finding("FAIL", "start-up", str(error))
        return
    if sandbox.jailed:
        yield Finding("ok", "jail", "bubblewrap, with own namespaces and a seccomp filter")
    else:
        yield Finding("FAIL", "jail", f"{BASELINE}. {sandbox.problem}")
    yield await _evaluation(config, sandbox)


def _folder(key: str, folder: Path) -> Finding:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return Finding("ok", key, str(folder))
    return Finding("FAIL", key, f"this user cannot write in {nearest}. Choose another folder.")


def _credential(key: str, file: Path) -> Finding:
    if not os.access(file, os.R_OK):
        return Finding(
            "FAIL", "credential", f"{key}: cannot read {file}. Create it, or fix the path."
        )
    if file.stat().st_mode & 0o007:
        return Finding("warn", "credential", f"{key}: anyone can read it. Run chmod 600 {file}")
    return Finding("ok", "credential", f"{key}: {file}")


async def _evaluation(config: Config, sandbox: Sandbox) -> Finding:
    evaluator, settings = Evaluator(sandbox, config.eval, Redactor()), config.eval
    with tempfile.TemporaryDirectory(prefix="genie-") as folder:
        Path(folder, "flake.nix").write_text("{ outputs = _: { version = builtins.nixVersion; }; }")
        try:
            result = (await evaluator.evaluate(Tree("probe", ""), Path(folder), "version")).result
        except Refused as refusal:
            return Finding("FAIL", "nix", f"{refusal} Install it (on Debian: nix-bin).")
    if result.exit:
        problem = one_line(result.stderr_tail)
        return Finding(
            "FAIL", "nix", f"{problem}. Use Nix 2.8 or newer, and check [eval]'s limits."
        )
    limits = f"{settings.timeout_s:g} s, {settings.memory_max >> 20:,} MiB by rlimit"
    return Finding("ok", "nix", f"{result.stdout_tail.strip(chr(34))} evaluates; limits: {limits}")
