"""An attribute or an argument that is defined twice."""

import re
from collections.abc import Iterator

from genie_agent.repair import definitions, edits, shape
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.definitions import Definition
from genie_agent.repair.diagnoses import Duplicate, option_path
from genie_agent.repair.source import Source
from genie_agent.repair.tree import Node


@rule(Duplicate)
def argument(error: Duplicate, case: Case) -> Iterator[Candidate]:
    for source, formals in list(case.nodes("formals"))[:1]:
        same = [each for each in formals.children if each.text == error.name]
        if len(same) > 1 and shape.of(same[0]) == shape.of(same[1]):
            yield Candidate(
                f"The header has `{error.name}` twice.", [edits.remove(source, same[1])]
            )


@rule(Duplicate)
def attribute(error: Duplicate, case: Case) -> Iterator[Candidate]:
    name, found = option_path(error.name)[-1], {}
    for source, offset in list(case.places())[:2]:
        around = source.root.around(offset) if source.root else []
        binding = next((each for each in around if each.kind in ("binding", "inherit")), None)
        if binding and (keys := [key for key in binding.keys if key.text == name]):
            found[binding.start] = Definition(source, (name,), (keys[-1],))
    if len(found) != 2:
        return
    first, second = (found[start] for start in sorted(found))
    source, said = first.source, f"`{error.name}` is defined twice"
    gone = [definitions.removal(each) for each in (first, second)]
    old, new = first.value, second.value
    if _look(first) == _look(second):
        yield Candidate(f"{said}, both times alike.", gone[1:], also=[gone[:1]])
    elif old and new and old.result.kind == new.result.kind == "list":
        yield Candidate(f"{said}, so the lists are joined.", [*_joined(source, old, new), gone[1]])
    elif old and new:
        for kept, dropped in zip((second, first), gone, strict=True):
            line = source.line_number(kept.key.start)
            yield Candidate(f"{said}. This keeps line {line}.", [dropped], certain=False)
        if old.kind == new.kind == "string" and re.search("(?i)extra|init|text|hook|script", name):
            joined = edits.insert(source, old.end, f' + "\\n" + {source.of(new)}')
            yield Candidate(f"{said}. This keeps both.", [joined, gone[1]], certain=False)


def _look(definition: Definition) -> str:
    if definition.binding.kind == "inherit":
        origin = definition.binding.child("paren")
        return shape.of(origin) if origin else f"variable{definition.key.text!r}()"
    return shape.of(definition.value or definition.binding)


def _joined(source: Source, old: Node, new: Node) -> list[edits.Edit]:
    def lead(value: Node) -> list[str]:
        return source.text[value.start : value.result.start].split()

    if lead(old) != lead(new) or "#" in source.of(new):
        return [edits.insert(source, old.end, f" ++ {edits.operand(source, new)}")]
    have = {shape.of(item) for item in old.result.children}
    more = (item for item in new.result.children if shape.of(item) not in have)
    return [edits.append(source, old.result, edits.moved_text(source, item)) for item in more]
