"""Inputs that are out of step with each other. The error then lies in one of them."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from genie_agent.repair import edits, flakes, scopes
from genie_agent.repair.case import Candidate, Case, Command, rule
from genie_agent.repair.diagnoses import Failure

_OUT_OF_STEP = re.compile(
    r"attribute '.*' missing|undefined variable|does not exist|(?:expected|required) argument"
    r"|has been (?:removed|renamed)|requires|is not available|too old"
)
_PROVIDERS = ("nixpkgs", "home-manager", "nix-darwin", "darwin")
_MOST = 3


@rule(Failure)
def missing_follows(failure: Failure, case: Case) -> Iterator[Candidate]:
    flake = case.flake
    settings = flakes.settings_of_inputs(flake) if flake else []
    if not (flake and _OUT_OF_STEP.search(failure.headline) and "nixpkgs" in flakes.inputs(flake)):
        return
    for rank, name in enumerate(_blamed(failure, case)):
        own = [each for each in settings if each.option[1] == name]
        if (
            own
            and f"{name}/nixpkgs" in case.subject.inputs
            and all(len(x.option) == 3 for x in own)
        ):
            binding = own[-1].binding
            lead = flake.text[binding.start : binding.keys[-1].start]
            edit = edits.add_after(flake, binding, f'{lead}inputs.nixpkgs.follows = "nixpkgs";')
            yield Candidate(
                f"`{name}` brings a nixpkgs of its own, which does not fit.", [edit], rank=rank
            )


@rule(Failure)
def stale(failure: Failure, case: Case) -> Iterator[Candidate]:
    is_locked = posixpath.join(case.subject.subfolder, "flake.lock") in case.files
    if not (case.flake and is_locked and _OUT_OF_STEP.search(failure.headline)):
        return
    declared, blamed = flakes.inputs(case.flake), _blamed(failure, case)
    # What the asker's own code misses may be newer than the lock. Each try is a download.
    is_missed = re.search(r"' missing|The option .* does not exist", failure.headline) or any(
        scopes.withs(node) for _, node in list(case.nodes("variable"))[:1]
    )
    suspects = [*blamed, *(_PROVIDERS if is_missed or blamed else ())]
    for rank, name in enumerate([x for x in dict.fromkeys(suspects) if x in declared][:_MOST]):
        why = f"The locked `{name}` is too old for the rest."
        line = f"nix flake update {shlex.quote(name)}"
        yield Candidate(why, rank=rank, command=Command("update", name, line))


def _blamed(failure: Failure, case: Case) -> list[str]:
    files = [site.file for site in failure.sites] + re.findall(r"In `([^']+)'", failure.error)
    names = (file.partition("/")[0] for file in files if file not in case.files)
    found = [name for name in dict.fromkeys(names) if name in case.subject.inputs]
    return sorted(found, key=lambda name: name == "nixpkgs")
