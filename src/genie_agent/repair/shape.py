"""A file's syntax tree, apart from its layout, its comments and the order of its bindings."""

from hashlib import sha256

from genie_agent.repair.source import Source
from genie_agent.repair.tree import Node


def digest(source: Source) -> str:
    """Of a file that does not parse, the tokens and strings count."""
    if source.root:
        return sha256(of(source.root).encode()).hexdigest()
    return sha256("".join(source.text.split()).encode()).hexdigest()


def of(node: Node) -> str:
    node = node.bare
    if node.kind in ("set", "let"):
        inside = ",".join(sorted(_bindings(node, "")))
        return f"{node.kind}{node.text}({inside}){of(node.last) if node.kind == 'let' else ''}"
    parts = [of(child) for child in node.children]
    if node.kind in ("formals", "lambda"):
        parts = sorted(parts) if node.kind == "formals" else [*sorted(parts[:-1]), parts[-1]]
    return f"{node.kind}{node.text!r}({','.join(parts)})"


def _bindings(holder: Node, prefix: str) -> list[str]:
    """`a = { b = 1; };` is `a.b = 1;`, and outside a `rec` or a let, `inherit a;` is `a = a;`."""
    found = []
    for child in holder.children:
        if child.kind == "inherit":
            is_plain = holder.kind == "set" and not holder.text
            origin = child.child("paren")
            for key in child.keys:
                own = f"variable{key.text!r}()" + "outer" * (not is_plain)
                value = f"select''({of(origin)},attrpath''({of(key)}))" if origin else own
                found.append(f"{prefix}{of(key)}={value}")
        elif child.kind == "binding":
            path, inner = prefix + "".join(map(of, child.keys)), child.last.bare
            is_nested = inner.kind == "set" and inner.children and not inner.text
            found += _bindings(inner, path) if is_nested else [f"{path}={of(inner)}"]
    return found
