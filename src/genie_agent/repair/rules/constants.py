"""Another language's word for true, false or null."""

from collections.abc import Iterator

from genie_agent.repair import scopes, variables
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.diagnoses import UndefinedVariable
from genie_agent.repair.edits import replace

_CONSTANTS = {"true": "true", "false": "false", "null": "null", "None": "null", "nil": "null"}
_SWITCHES = {"yes": "true", "on": "true", "enabled": "true", "no": "false", "off": "false"}


@rule(UndefinedVariable)
def foreign(error: UndefinedVariable, case: Case) -> Iterator[Candidate]:
    word = error.name
    for source, node in list(case.nodes("variable"))[:1]:
        if word == "nil" and variables.is_among_packages(node):
            return  # That is a language server, and a build's inputs may be null.
        if constant := _CONSTANTS.get(word) or _CONSTANTS.get(word.lower()):
            same = scopes.unbound(source.root or node, word)
            changes = [replace(source, each, constant) for each in same]
            yield Candidate(f"Nix writes `{constant}`, not `{word}`.", changes)
        elif word.lower() in _SWITCHES and (binding := node.within("binding")):
            constant = _SWITCHES[word.lower()]
            if binding.names[-1].startswith("enable"):
                why = f"Nix writes `{constant}`, not `{word}`."
                yield Candidate(why, [replace(source, node, constant)])
