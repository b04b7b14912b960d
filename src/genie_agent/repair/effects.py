"""What a patch changes, in the terms that its reader cares about: options and packages."""

from collections import Counter
from collections.abc import Iterator

from genie_agent.repair import definitions, edits, shape
from genie_agent.repair.definitions import Definition
from genie_agent.repair.source import Source
from genie_agent.repair.tree import Node

_SHOWN = 60


def between(before: Source | None, after: Source) -> list[str]:
    """Sentences without their subject, such as "sets `a.b` to `true`"."""
    file = _quoted(after.name)
    if not (after.name.endswith(".nix") and after.root and (before is None or before.root)):
        return [f"changes {file}" if before else f"creates {file}"]
    old, new = (_settings(each) if each else {} for each in (before, after))
    said = [] if before else [f"creates {file}"]
    said += (
        f"{_verb_for_dropping(name)} {_quoted(name)}"
        for name in old
        if name not in new and not _holds(name, new)
    )
    for name, value in new.items():
        if name not in old and not _holds(name, old):
            said.append(f"sets {_quoted(name)} to {_quoted(after.of(value))}")
        elif before and name in old and _outline(old[name]) != _outline(value):
            said += _changes(name, before, old[name], after, value)
    if before and before.root and _outline(before.root) != _outline(after.root):
        said.append(f"changes other code in {file}")
    return said


def _settings(source: Source) -> dict[str, Node]:
    """Each value that is no plain set, by its path. A repeated one gets a space after it."""
    found: dict[str, Node] = {}
    for binding in source.nodes("binding", "inherit"):
        for key in binding.keys[-1:] if binding.kind == "binding" else binding.keys:
            value = Definition(source, (), (key,)).value or key
            if value.kind != "set" or not value.children:
                keys = definitions.chain(key) or binding.keys
                name = edits.dotted(each.text or "…" for each in keys)
                while name in found:
                    name += " "
                found[name] = value
    return found


def _verb_for_dropping(name: str) -> str:
    return "removes a second definition of" if name.endswith(" ") else "unsets"


def _holds(name: str, settings: dict[str, Node]) -> bool:
    return any(each.startswith(f"{name}.") for each in settings)


def _outline(node: Node) -> str:
    """Its shape without the bindings in it, which are told apart."""
    inside = (_outline(x) for x in node.children if x.kind not in ("binding", "inherit"))
    return f"{node.kind}{node.text}({','.join(inside)})"


def _changes(name: str, before: Source, old: Node, after: Source, new: Node) -> Iterator[str]:
    was, now = _items(before, old), _items(after, new)
    gone, added = was - now, now - was
    yield from (f"removes {_quoted(item)} from {_quoted(name)}" for item in gone)
    yield from (f"adds {_quoted(item)} to {_quoted(name)}" for item in added)
    if not (gone or added) or _frame(old) != _frame(new):
        yield f"changes {_quoted(name)} from {_quoted(before.of(old))} to {_quoted(after.of(new))}"


def _items(source: Source, value: Node) -> Counter[str]:
    return Counter(" ".join(source.of(item).split()) for x in _lists(value) for item in x.children)


def _lists(node: Node) -> Iterator[Node]:
    if node.kind == "list":
        yield node
    elif node.kind != "binding":
        yield from (each for child in node.children for each in _lists(child))


def _frame(node: Node) -> str:
    """Its shape without its lists' items."""
    if node.kind == "list" or not node.children:
        return "list" if node.kind == "list" else shape.of(node)
    return f"{node.kind}{node.text}({','.join(map(_frame, node.children))})"


def _quoted(text: str) -> str:
    text = " ".join(text.replace("`", "'").split())
    return f"`{text if len(text) <= _SHOWN else text[:_SHOWN] + '…'}`"
