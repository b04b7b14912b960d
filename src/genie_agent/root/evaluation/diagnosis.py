"""What code can tell from a failed evaluation: which limit it met, and whose fault it may be."""

from pathlib import PurePosixPath

import re2

from genie_agent.config.evaluation import Eval
from genie_agent.core.text import code_span
from genie_agent.root.evaluation.query import Query, Ran
from genie_agent.root.trees import Tree
from genie_agent.sandbox.capture import Finished
from genie_agent.wire.results import LimitHit

# Nix's own last words start in the first column. A flake's `throw` has a trace around it.
_OUT_OF_MEMORY = re2.compile(
    r"(?m)^(?:error: out of memory\s*\z|GC Warning: Out of Memory|.*std::bad_alloc.*\s*\z)"
)
_NETWORK = re2.compile(
    r"error: unable to download '|fatal: unable to access '|fatal: transport '\w+' not allowed"
)
# The server was reached, and would have told the asker the same.
_ANSWERED = re2.compile(
    r"HTTP error 4(?:01|04|10)|returned error: 404|repository '[^']*' not found"
)
_SECRET_FILE = re2.compile(r"(?i)\.age$|(?:secret|sops).*\.(?:ya?ml|json|env|ini|bin|enc)$")
_OTHER_LIMIT = re2.compile(r"No space left on device|File too large|Resource temporarily unavail")
_MISSING = re2.compile(r"'([^']+)'(?:: No such file| does not exist| set in sops\.)")

_NEEDS_NEWER_NIX = (
    r"mutable lock|'self' attribute|flake input 'self'|'flake:self'|has unsupported version"
    r"|unexpected flake input attribute '(?:submodules|lfs)'|because it uses a relative path"
    r"|unsupported \w+ input attribute|not supported by scheme|file:// URL 'file\+"
)
# A forge answers 404 for a private repository. One that a lock pins to a commit did exist.
_PRIVATE_INPUT = (
    r"transport '\w+' not allowed|could not read Username|executing 'hg'|HTTP error 401"
    r"|[/=][0-9a-f]{40}(?:\.tar\.gz)?': HTTP error 404"
)
# The flake's own files lie under /nix.
_LOCAL_INPUT = (
    r"'/+(?:[^/n]|n[^i]|ni[^x]|nix[^/])[^'\n]*'(?:: No such file| does not (?:exist|appear to be))"
)

NO_SUCH_OUTPUT = "does not provide attribute"
_NOT_YOURS = "so you may not have this error"
# Signs in an error that it may come from how Genie evaluates, and what Genie does there.
_GENIES_DOING = [
    (re2.compile(sign), habit)
    for sign, habit in {
        "allow-import-from-derivation": "evaluates with import-from-derivation off",
        r"use '?--impure|in pure (?:eval\w* )?mode|'current(?:System|Time)' missing": (
            "evaluates in pure mode"
        ),
        "in the flake registries": "evaluates with an empty flake registry",
        r"'(?:dirtyRev|dirtyShortRev|revCount)' missing": "evaluates a copy without git's history",
        r"experimental \w+ feature '[\w-]+' is disabled": "leaves experimental features off",
        _NEEDS_NEWER_NIX: "may run an older Nix than this flake needs",
        _PRIVATE_INPUT: "fetches only public inputs, by HTTP(S) and without credentials",
        _LOCAL_INPUT: "cannot see the other folders of your machine",
    }.items()
]


def limit_hit(finished: Finished) -> LimitHit | None:
    if finished.exit == 0:
        return None
    if finished.timed_out:
        return "timeout"
    if finished.out_of_memory or _OUT_OF_MEMORY.search(finished.stderr):
        return "oom"
    if finished.cut_off or (
        wanted_network(finished.stderr) and not _ANSWERED.search(finished.stderr)
    ):
        return "egress"
    # A signal, or a broken jail.
    if finished.exit > 125 or finished.stderr.startswith("bwrap:"):
        return "unknown"
    return "unknown" if _OTHER_LIMIT.search(finished.stderr) else None


def wanted_network(error: str) -> bool:
    return _NETWORK.search(error) is not None


def may_be_genies_doing(error: str) -> bool:
    return any(sign.search(error) for sign, _ in _GENIES_DOING)


def is_secret_file(path: str) -> bool:
    return _SECRET_FILE.search(path) is not None


def missing_secret(error: str, source: str) -> str | None:
    inside = (path for path in _MISSING.findall(error) if path.startswith(f"{source}/"))
    return next(filter(is_secret_file, (path.removeprefix(f"{source}/") for path in inside)), None)


def remarks(
    ran: Ran, tree: Tree, query: Query, settings: Eval, *, has_submodules: bool
) -> list[str]:
    error, source = ran.finished.stderr, ran.source
    found = [f"An empty stub stood in for {code_span(path)}." for path in ran.stubbed]
    if ran.finished.exit == 0:
        return found
    if ran.limit_hit:
        found.append(_about_limit(ran.limit_hit, ran.finished, settings))
    found += [
        f"Genie {habit}, {_NOT_YOURS}." for sign, habit in _GENIES_DOING if sign.search(error)
    ]
    if query.trusted and not settings.builders:
        found.append("Trust made no difference, since `eval.builders` is not set.")
    if has_submodules and _MISSING.search(error):
        found.append(f"Genie leaves git submodules out, {_NOT_YOURS}.")
    if missing_secret(error, source):
        found.append("The missing file looks like a secret. Genie can stub it to get further.")
    if tree.redacted:
        files = ", ".join(map(code_span, tree.redacted[:3]))
        found.append(f"Secrets in {files} were redacted before the evaluation.")
    if path := _untracked_cause(error, tree, source):
        found.append(
            f"{code_span(path)} is in your folder, but git does not track it, so Nix cannot see "
            f"it. Run {code_span(f'git add {path}')}."
        )
    return found


def _about_limit(limit: LimitHit, finished: Finished, settings: Eval) -> str:
    refusal = code_span(finished.cut_off) if finished.cut_off else "it failed"
    on_cluster = settings.backend == "kubernetes"
    rules = "the cluster's network policy" if on_cluster else "`eval.fetch_hosts` and `net.allow`"
    other = "by the cluster's doing" if on_cluster else "`eval.processes_max`"
    stopped = {
        "timeout": "at its time limit (`eval.timeout_s`; for inputs, `eval.fetch_timeout_s`)",
        "oom": f"at its limit of {settings.memory_max >> 20:,} MiB (`eval.memory_max`)",
        "egress": f"at a download ({refusal}; see {rules})",
        "unknown": f"abnormally, perhaps at `eval.disk_max` or {other}",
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
