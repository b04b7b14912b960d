"""Finds out what isolation this host offers, and hands out jails accordingly."""

import asyncio
import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from genie_agent.config.locate import ConfigError
from genie_agent.sandbox import closure
from genie_agent.sandbox.capture import run
from genie_agent.sandbox.cgroup import Delegation
from genie_agent.sandbox.jail import Bubblewrap, Jail, Limits, Unjailed
from genie_agent.sandbox.system import PYTHON, find_program

BASELINE = "baseline: credential custody, no OS isolation"

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--hostname", "jail"),
    *("--cap-drop", "ALL", "--die-with-parent", "--dev", "/dev"),
)
_PROBE_LIMITS = Limits(memory=256 * 1024 * 1024, disk=1024 * 1024, processes=1)

_USER_NAMESPACES = (
    "Allow unprivileged user namespaces: check the sysctls user.max_user_namespaces and "
    "kernel.unprivileged_userns_clone, a unit's RestrictNamespaces=, or the container's profile."
)
_APPARMOR = (
    "Where AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns, as on "
    "Ubuntu 24.04), load a profile that grants bwrap `userns`, such as bwrap-userns-restrict."
)
_REMEDIES = {
    "Unknown option": "Install bubblewrap 0.8 or newer.",
    "RTM_NEWADDR": _APPARMOR,
    "uid map": _APPARMOR,
    "mount proc": "Parts of /proc are masked here. Lift that in the container or the unit.",
}


@dataclass(frozen=True)
class Sandbox:
    _prlimit: Path
    _bwrap: tuple[str, ...] = ()
    # Why there is no jail, with the remedy.
    problem: str | None = None
    delegation: Delegation | None = None

    @property
    def memory_enforcer(self) -> str:
        return "cgroup" if self.delegation else "rlimit"

    @property
    def jailed(self) -> bool:
        return self.problem is None

    @contextlib.contextmanager
    def jail(self, limits: Limits) -> Iterator[Jail]:
        if self.jailed and self.delegation and limits.processes > 1:
            with self.delegation.child(limits.memory, limits.processes) as cgroup:
                yield Bubblewrap(self._bwrap, self._prlimit, limits, cgroup)
        elif self.jailed:
            yield Bubblewrap(self._bwrap, self._prlimit, limits, None)
        else:
            with tempfile.TemporaryDirectory(prefix="genie-") as tmp:
                yield Unjailed(tmp, self._prlimit, limits)


async def probe(programs: Iterable[str] = ()) -> Sandbox:
    """Tries a jail with the flags of a real one, and works out what the `programs` need in one."""
    prlimit, bwrap = find_program("prlimit"), find_program("bwrap")
    if prlimit is None:
        raise ConfigError("prlimit is not on PATH. Install util-linux.")
    if bwrap is None:
        return Sandbox(prlimit, problem="bwrap is not on PATH. Install bubblewrap.")
    sandbox = Sandbox(prlimit, (str(bwrap), *_ISOLATION))
    for program in filter(None, [PYTHON, *map(find_program, programs)]):
        await asyncio.to_thread(closure.of_program, program)
    try:
        with sandbox.jail(_PROBE_LIMITS) as jail:
            jail.mount_proc()
            tried = await run(jail, [jail.program(PYTHON), "-I", "-S", "-c", ""], {}, timeout_s=20)
    except (OSError, RuntimeError) as error:
        return Sandbox(prlimit, problem=f"{error}. Install bubblewrap and libseccomp.")
    if tried.exit == 0:
        return sandbox
    said = tried.stderr.strip().rstrip(".") or f"bwrap exited with status {tried.exit}"
    remedy = next((text for sign, text in _REMEDIES.items() if sign in said), _USER_NAMESPACES)
    return Sandbox(prlimit, problem=f"{said}. {remedy}")
