"""A path in the home folder, written as a shell would take it."""

import re
from collections.abc import Iterator

from genie_agent.repair import edits, scopes
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.diagnoses import WrongOptionType

_FROM_HOME = re.compile(r'"(\$HOME|~)(?=[/"])')


@rule(WrongOptionType)
def unexpanded(error: WrongOptionType, case: Case) -> Iterator[Candidate]:
    is_home = case.subject.role == "home" or case.subject.attribute.startswith("homeConf")
    if "path" not in error.type or not (is_home or error.option[0] == "home-manager"):
        return
    # That one cannot be defined by itself, and a source is read while Nix evaluates.
    if error.option[-1] in ("homeDirectory", "source"):
        return
    for each in case.definitions(error):
        source, value = each.source, each.value
        header = source.root.child("formals") if source.root else None
        if not (value and (found := _FROM_HOME.match(source.of(value)))):
            continue
        start, end = (value.start + at for at in found.span(1))
        changes = [edits.Edit(source.name, start, end, "${config.home.homeDirectory}")]
        if header and not scopes.reach(value, "config"):
            changes.append(edits.add_formal(source, header, "config"))
        yield Candidate(f"Nix does not expand `{found[1]}`, but it knows your home.", changes)
