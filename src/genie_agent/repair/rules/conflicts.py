"""An option that two modules set to different values."""

from collections.abc import Iterator

from genie_agent.repair import definitions, edits, variables
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.diagnoses import Conflict


@rule(Conflict)
def two_values(error: Conflict, case: Case) -> Iterator[Candidate]:
    found, name = case.definitions(error), edits.dotted(error.option)
    if len(found) > 1:
        # Only the author knows which of their own values they want.
        for kept in found:
            where = f"`{kept.source.name}`, line {kept.source.line_number(kept.key.start)}"
            changes = [definitions.removal(each) for each in found if each is not kept]
            yield Candidate(f"`{name}` has two values. This keeps that of {where}.", changes, False)
    elif found and (value := found[0].value):
        source, is_alone = found[0].source, sum(bool(case.source(x)) for x in error.files) < 2
        lib = variables.reach(source, value, "lib").removeprefix("pkgs.lib") or "lib"
        function, arguments = value.call
        target = arguments[0] if function == "mkDefault" and arguments else value
        edit = edits.replace(source, value, f"{lib}.mkForce {edits.operand(source, target)}")
        formals = source.root.child("formals") if source.root else None
        has_lib = variables.reach(source, value, "lib") not in ("", "pkgs.lib")
        header = [edits.add_formal(source, formals, "lib")] if formals and not has_lib else []
        why = f"Another module sets `{name}` too. `mkForce` lets your value win."
        yield Candidate(why, [*header, edit], is_alone)
