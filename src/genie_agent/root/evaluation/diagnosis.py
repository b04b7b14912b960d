"""What code can tell from a failed evaluation: which limit it met, and whose fault it may be."""

from pathlib import PurePosixPath

import re2

from genie_agent.config.schema import Eval
from genie_agent.core.text import code_span
from genie_agent.root.trees import Tree
from genie_agent.sandbox.capture import Finished
from genie_agent.wire.results import EvalResult, LimitHit

# Nix's own last words start in the first column. A flake's `throw` has a trace around it.
_OUT_OF_MEMORY = re2.compile(
    r"(?m)^(?:error: out of memory\s*\z|GC Warning: Out of Memory|.*std::bad_alloc.*\s*\z)"
)
_EGRESS = re2.compile(r"(?m)^\s*(?:error: unable to download '|fatal: unable to access ')")
_OTHER_LIMIT = re2.compile(r"No space left on device|File too large|temporarily unavailable")
_IMPURE = re2.compile(
    r"--impure|in pure (?:eval(?:uation)? )?mode|'current(?:System|Time)' missing"
)
_MISSING = re2.compile(r"'([^']+)'(?:: No such file| does not exist)")

_NOT_YOURS = "so you may not have this error"


def limit_hit(finished: Finished) -> LimitHit | None:
    if finished.exit == 0:
        return None
    if finished.timed_out:
        return "timeout"
    if _OUT_OF_MEMORY.search(finished.stderr):
        return "oom"
    if _EGRESS.search(finished.stderr):
        return "egress"
    # Nix exits with 1 for an error in the code. Anything else is a signal or a broken jail.
    if finished.exit != 1 or finished.stderr.startswith("bwrap:"):
        return "unknown"
    return "unknown" if _OTHER_LIMIT.search(finished.stderr) else None


def remarks(result: EvalResult, tree: Tree, source: str, settings: Eval) -> list[str]:
    if result.exit == 0:
        return []
    error = result.stderr_tail
    found = [_about_limit(result.limit_hit, settings)] if result.limit_hit else []
    if "allow-import-from-derivation" in error:
        found.append(f"Genie evaluates with import-from-derivation off, {_NOT_YOURS}.")
    if _IMPURE.search(error):
        found.append("Genie evaluates in pure mode. With `--impure` you may not have this error.")
    if "in the flake registries" in error:
        found.append(f"Genie evaluates with an empty flake registry, {_NOT_YOURS}.")
    if tree.redacted:
        files = ", ".join(map(code_span, tree.redacted[:3]))
        found.append(f"Secrets in {files} were redacted before the evaluation.")
    if path := _untracked_cause(error, tree, source):
        found.append(
            f"{code_span(path)} is in your folder, but git does not track it, so Nix cannot see "
            f"it. Run {code_span(f'git add {path}')}."
        )
    return found


def _about_limit(limit: LimitHit, settings: Eval) -> str:
    stopped = {
        "timeout": f"at its limit of {settings.timeout_s:g} s (`eval.timeout_s`)",
        "oom": f"at its limit of {settings.memory_max >> 20:,} MiB (`eval.memory_max`)",
        "egress": "where it needed the network, which the jail does not have",
        "unknown": "abnormally, perhaps at `eval.disk_max` or `eval.processes_max`",
    }[limit]
    return f"Genie's evaluation stopped {stopped}, {_NOT_YOURS}."


def _untracked_cause(error: str, tree: Tree, source: str) -> str | None:
    missing = [path.removeprefix(f"{source}/") for path in _MISSING.findall(error)]
    if "flake.nix" in error:
        missing.append(str(PurePosixPath(tree.subfolder, "flake.nix")))
    # A wholly untracked folder is listed in place of its files.
    untracked = set(map(PurePosixPath, tree.untracked))
    return next(
        (p for p in missing if untracked & {PurePosixPath(p), *PurePosixPath(p).parents}), None
    )
