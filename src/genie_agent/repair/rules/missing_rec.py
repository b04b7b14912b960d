"""An attribute that is used by its sibling, in a set that is not recursive."""

from collections.abc import Iterator

from genie_agent.repair import scopes, variables, vocabulary
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.diagnoses import UndefinedVariable
from genie_agent.repair.edits import insert


@rule(UndefinedVariable)
def sibling(error: UndefinedVariable, case: Case) -> Iterator[Candidate]:
    for source, node in variables.undefined(case, error.name):
        # In a module, that is read from `config`.
        if error.name in vocabulary.TOP_OPTIONS and node.within("select") and not source.is_flake:
            return
        for holder in node.ancestors("set"):
            names = scopes.members(holder)
            key = names.get(error.name)
            own = next(each for each in holder.children if each.start <= node.start < each.end)
            if (
                holder.text
                or not key
                or own.start <= key.start < own.end
                or source.text[holder.start] != "{"
            ):
                continue
            # `rec` would also give a new meaning to any outer name that the set has too.
            outer = scopes.visible(holder)
            captured = [
                use
                for use in scopes.uses(holder)
                if use.text in names and use.text in outer
                if scopes.visible(use)[use.text] is outer[use.text]
                if not (use.within("inherit") and use.parent and use.parent.parent is holder)
            ]
            why = f"An attribute can use its sibling `{error.name}` only in a `rec` set."
            yield Candidate(why, [insert(source, holder.start, "rec ")], certain=not captured)
            return
