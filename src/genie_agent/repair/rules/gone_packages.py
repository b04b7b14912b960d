"""A package that nixpkgs has renamed or removed."""

from collections.abc import Iterator

from genie_agent.repair import edits, scopes
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.diagnoses import GonePackage
from genie_agent.repair.edits import Edit
from genie_agent.repair.source import Source
from genie_agent.repair.tree import Node


@rule(GonePackage)
def successor(error: GonePackage, case: Case) -> Iterator[Candidate]:
    path = error.name.split(".")
    found = [
        (source, *each) for source in case.sources(path[-1]) for each in _mentions(source, path)
    ]
    for name in error.successors if found else ():
        changes = [_renamed(source, start, node, name) for source, start, node in found]
        yield Candidate(f"nixpkgs has replaced `{error.name}` with `{name}`.", changes)
    items = [(source, _item(node)) for source, _, node in found if node.kind != "formal"]
    if (
        items
        and all(item.within("list") for _, item in items)
        and case.failure.error.startswith("error")
    ):
        why = f"nixpkgs no longer has `{error.name}`. This does without it."
        # Doing without is a decision, not a repair.
        yield Candidate(why, [edits.remove(source, item) for source, item in items], False, 1)


def _mentions(source: Source, path: list[str]) -> Iterator[tuple[int, Node]]:
    """Where each starts, and its last name."""
    for node in source.nodes("variable", "select", "formal"):
        parts = [node.first, *node.keys] if node.kind == "select" else [node]
        names = [part.text for part in parts]
        for at in range(len(names) - len(path) + 1):
            if names[at : at + len(path)] == path and _is_of_nixpkgs(node, names[:at]):
                yield parts[at].start, parts[at + len(path) - 1]


def _is_of_nixpkgs(node: Node, before: list[str]) -> bool:
    if before:
        return before[0] not in ("config", "cfg", "options", "lib", "inputs", "self", "builtins")
    if node.kind == "formal":
        return bool(node.parent and not node.parent.child("ellipsis") and node.text != "system")
    variable = node.first if node.kind == "select" else node
    if declared := scopes.visible(variable).get(variable.text):
        return declared.kind == "formal" and _is_of_nixpkgs(declared, [])
    return bool(scopes.withs(variable))


def _renamed(source: Source, start: int, last: Node, name: str) -> Edit:
    end = last.start + len(last.text) if last.kind == "formal" else last.end
    return Edit(source.name, start, end, name.partition(".")[0] if last.kind == "formal" else name)


def _item(node: Node) -> Node:
    return node if node.kind == "variable" else next(node.ancestors("select"))
