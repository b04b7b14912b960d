"""One real evaluation as a Job, which tries the token, the role, the claim and the image."""

import tempfile
from pathlib import Path

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.evaluation import Eval
from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import one_line
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.evaluation.query import Query
from genie_agent.root.worktrees.trees import Tree
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.results import EvalResult

_REMEDY = "Compare [eval.kubernetes] and the cluster with docs/kubernetes.md."


async def check_cluster(config: Config, sandbox: Sandbox) -> Finding:
    try:
        here = await _version(config.model_copy(update={"eval": Eval()}), sandbox)
        there = await _version(config, sandbox)
    except Refused as refusal:
        problem = one_line(str(refusal.__cause__ or refusal)).rstrip(".")
        return Finding("FAIL", "kubernetes", f"{problem}. {_REMEDY}")
    if there.exit:
        problem = one_line(there.stderr_tail).rstrip(".") or f"it met the limit {there.limit_hit}"
        return Finding("FAIL", "kubernetes", f"{problem}. {_REMEDY}")
    ours, theirs = here.stdout_tail.strip('"'), there.stdout_tail.strip('"')
    if ours != theirs:
        problem = f"the image's Nix {theirs} may not find inputs that this host's {ours} fetched"
        return Finding("warn", "kubernetes", f"{problem}. Use one version for both.")
    return Finding("ok", "kubernetes", f"Nix {theirs} evaluates in a Job")


async def _version(config: Config, sandbox: Sandbox) -> EvalResult:
    with tempfile.TemporaryDirectory(prefix="genie-") as folder:
        scratch = config.model_copy(update={"state_dir": Path(folder)})
        flake = Path(folder, "flake")
        flake.mkdir()
        (flake / "flake.nix").write_text("{ outputs = _: { version = builtins.nixVersion; }; }")
        evaluator = Evaluator(scratch, sandbox, Redactor())
        return (await evaluator.evaluate(Tree("probe", ""), flake, Query("version"))).result
