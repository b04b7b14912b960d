"""Makes the slips that people make, in sound Nix code. It knows nothing of the repair rules."""

import random
import string
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from genie_agent.repair.source import Source
from genie_agent.repair.tree import Node

# A span of the text, and what replaces it.
Change = tuple[int, int, str]
Slip = Callable[[Source, random.Random], Iterator[Change]]

_SHORTEST_MISSPELT = 4
_SLIPS: dict[str, Slip] = {}


@dataclass(frozen=True)
class Fault:
    kind: str
    path: str
    line: int
    text: str


def faults(files: Mapping[str, str], chance: random.Random) -> list[Fault]:
    """At most one of each kind, at a random place. Nix need not notice each of them."""
    sources = [Source(path, text) for path, text in sorted(files.items())]
    found = []
    for kind, slip in _SLIPS.items():
        if places := [(each, change) for each in sources for change in slip(each, chance)]:
            source, (start, end, new) = chance.choice(places)
            text = source.text[:start] + new + source.text[end:]
            found.append(Fault(kind, source.name, source.line_number(start), text))
    chance.shuffle(found)
    return found


def _slip(function: Slip) -> Slip:
    _SLIPS[function.__name__.strip("_").replace("_", " ")] = function
    return function


def _swaps(source: Source, swaps: Mapping[str, str]) -> Iterator[Change]:
    for token in source.tokens:
        if (new := swaps.get(source.of(token))) is not None:
            yield token.start, token.end, new


def _misspelt(nodes: Iterator[Node], chance: random.Random) -> Iterator[Change]:
    for node in nodes:
        word = node.text
        if len(word) >= _SHORTEST_MISSPELT and node.end - node.start == len(word):
            at = chance.randrange(1, len(word) - 1)
            before, letter, after = word[:at], word[at], word[at + 1 :]
            typos = {
                before + after,
                before + letter * 2 + after,
                before + after[0] + letter + after[1:],
                before + chance.choice(string.ascii_lowercase) + after,
                word.lower(),
                word[:-1] if word.endswith("s") else f"{word}s",
            }
            yield node.start, node.end, chance.choice(sorted(typos - {word}))


def _values(source: Source, kind: str) -> Iterator[Node]:
    return (binding.last for binding in source.nodes("binding") if binding.last.kind == kind)


@_slip
def _missing_semicolon(source: Source, _: random.Random) -> Iterator[Change]:
    return _swaps(source, {";": ""})


@_slip
def _stray_semicolon(source: Source, _: random.Random) -> Iterator[Change]:
    items = (item for each in source.nodes("list") for item in each.children)
    return ((item.end, item.end, ";") for item in items)


@_slip
def _missing_bracket(source: Source, _: random.Random) -> Iterator[Change]:
    return _swaps(source, {"}": "", "]": "", ")": ""})


@_slip
def _missing_quote(source: Source, _: random.Random) -> Iterator[Change]:
    return _swaps(source, {'"': ""})


@_slip
def _typographic_quotes(source: Source, _: random.Random) -> Iterator[Change]:
    for node in source.nodes("string"):
        if (text := source.of(node)).startswith('"'):
            yield node.start, node.end, f"“{text[1:-1]}”"


@_slip
def _comma_in_list(source: Source, _: random.Random) -> Iterator[Change]:
    items = (item for each in source.nodes("list") for item in each.children[:-1])
    return ((item.end, item.end, ",") for item in items)


@_slip
def _call_without_parentheses(source: Source, _: random.Random) -> Iterator[Change]:
    for node in source.nodes("paren"):
        if node.within("list") and node.first.kind == "apply":
            yield node.start, node.end, source.of(node.first)


@_slip
def _defined_twice(source: Source, _: random.Random) -> Iterator[Change]:
    for node in source.nodes("binding"):
        if source.on_one_line(node.start, node.end):
            again = f"{source.of(node).removesuffix(';')};\n{source.indent(node.start)}"
            yield node.start, node.start, again


@_slip
def _misspelt_variable(source: Source, chance: random.Random) -> Iterator[Change]:
    return _misspelt(source.nodes("variable"), chance)


@_slip
def _misspelt_attribute(source: Source, chance: random.Random) -> Iterator[Change]:
    return _misspelt((key for node in source.nodes("select") for key in node.keys), chance)


@_slip
def _misspelt_definition(source: Source, chance: random.Random) -> Iterator[Change]:
    return _misspelt((key for node in source.nodes("binding") for key in node.keys), chance)


@_slip
def _misspelt_path(source: Source, chance: random.Random) -> Iterator[Change]:
    for node in source.nodes("path"):
        folder, _, name = source.of(node).rpartition("/")
        if len(stem := name.removesuffix(".nix")) >= _SHORTEST_MISSPELT:
            at = node.start + len(folder) + 1 + chance.randrange(len(stem))
            yield at, at + 1, ""


@_slip
def _missing_prefix(source: Source, _: random.Random) -> Iterator[Change]:
    for node in source.nodes("select"):
        if node.first.dotted in ("pkgs", "lib", "builtins", "config", "inputs"):
            yield node.start, node.keys[0].start, ""


@_slip
def _missing_with(source: Source, _: random.Random) -> Iterator[Change]:
    return ((node.start, node.last.start, "") for node in source.nodes("with"))


@_slip
def _missing_rec(source: Source, _: random.Random) -> Iterator[Change]:
    return _swaps(source, {"rec": ""})


@_slip
def _missing_argument(source: Source, _: random.Random) -> Iterator[Change]:
    for formals in source.nodes("formals"):
        for formal, following in zip(formals.children, formals.children[1:], strict=False):
            yield formal.start, following.start, ""


@_slip
def _missing_ellipsis(source: Source, _: random.Random) -> Iterator[Change]:
    for formals in source.nodes("formals"):
        if len(formals.children) > 1 and formals.last.kind == "ellipsis":
            yield formals.children[-2].end, formals.last.end, ""


@_slip
def _bare_word(source: Source, _: random.Random) -> Iterator[Change]:
    for node in source.nodes("string"):
        if (word := source.of(node).strip('"')).isalpha():
            yield node.start, node.end, word


@_slip
def _capital_boolean(source: Source, _: random.Random) -> Iterator[Change]:
    return _swaps(source, {"true": "True", "false": "False"})


@_slip
def _quoted_value(source: Source, _: random.Random) -> Iterator[Change]:
    booleans = (node for node in _values(source, "variable") if node.text in ("true", "false"))
    for node in (*booleans, *source.nodes("number")):
        yield node.start, node.end, f'"{node.text}"'


@_slip
def _item_for_list(source: Source, _: random.Random) -> Iterator[Change]:
    for node in _values(source, "list"):
        if len(node.children) == 1:
            yield node.start, node.end, source.of(node.first)


@_slip
def _wrong_operator(source: Source, _: random.Random) -> Iterator[Change]:
    return _swaps(source, {"++": "+", "//": "++"})


@_slip
def _missing_to_string(source: Source, _: random.Random) -> Iterator[Change]:
    for node in source.nodes("apply"):
        if node.first.dotted in ("toString", "builtins.toString"):
            yield node.start, node.last.start, ""
