"""Searches the index by exact name, program, misspelling and plain words, in that order."""

from collections.abc import Iterator
from typing import Any

from genie_agent.root.knowledge.index import layout, question, ranking, tree, words
from genie_agent.root.knowledge.index.question import Question
from genie_agent.root.knowledge.index.store import Entry, Index

Hit = dict[str, Any]
# A score, an entry, and the program by which it was found. Plain words score at most 1.
_Found = tuple[float, Entry, str]

MOST_HITS = 10
NO_INDEX = "there is no index yet. Run `genie index update`."
# What a post calls it.
SOURCE = "the index"

_EXACT, _PROGRAM, _IN_A_SET, _MISSPELT = 5.0, 4.0, 3.0, 0.9
_LEAST = 0.12
_OTHER_KIND = 0.7
_OTHER_SYSTEM = 0.6
_OF_MACOS = ("targets.darwin.", "launchd.")
_ALIAS = 0.95


def search(index: Index, text: str, most: int = MOST_HITS) -> list[Hit]:
    if not (index.about() and text.strip()):
        return []
    asked = question.read(text)
    found = [each for name in asked.names for each in _by_name(index, name, asked)]
    if asked.is_name and not any(score >= _PROGRAM for score, _, _ in found):
        found += _by_spelling(index, asked.names[0])
    shelves = {None: layout.SHELVES, "option": layout.SHELVES[:2], "package": layout.SHELVES[1:]}
    if not (asked.wants_program and any(score >= _PROGRAM for score, _, _ in found)):
        ranked = ranking.by_words(index, asked, shelves[asked.kind])
        found += [(score, entry, "") for score, entry in ranked if score >= _LEAST]
    found.sort(key=lambda each: (-each[0] * _fit(each[1], asked), len(each[1].name), each[1].id))
    hits: dict[tuple[bool, str], Hit] = {}
    for _, entry, program in _varied(found):
        if len(hits) == most:
            break
        if hit := _hit(index, _current(index, entry, asked), program):
            hits.setdefault((hit["kind"] == "option", hit["name"]), hit)
    return list(hits.values())


def _fit(entry: Entry, asked: Question) -> float:
    if entry.source == "nixpkgs":
        return _OTHER_KIND if asked.kind == "option" else 1
    is_of_macos = entry.source == "darwin" or entry.name.startswith(_OF_MACOS)
    fit = _OTHER_KIND if asked.kind == "package" else 1
    fit *= _OTHER_SYSTEM if asked.system not in (None, entry.source) else 1
    fit *= _OTHER_KIND if is_of_macos and not asked.is_about_macos else 1
    return fit * (_ALIAS if entry.weight < 1 else 1)


def _varied(found: list[_Found]) -> list[_Found]:
    """Many modules repeat an option, word for word. Repeats make way for what is different."""
    seen: set[tuple[str, str]] = set()
    first: list[_Found] = []
    repeats: list[_Found] = []
    for each in found:
        score, entry, _ = each
        likeness = entry.name.rpartition(".")[2], entry.text_words.partition("|")[0][-40:]
        is_repeat = likeness in seen and entry.source != "nixpkgs" and score <= 1
        (repeats if is_repeat else first).append(each)
        seen.add(likeness)
    return first[:MOST_HITS] + repeats + first[MOST_HITS:]


def _by_name(index: Index, name: str, asked: Question) -> Iterator[_Found]:
    """A name inside a sentence may be only what the question is about."""
    certain = asked.is_name or asked.kind == "package" or len(asked.words) == 1
    for entry in index.named(name):
        if entry.source != "nixpkgs":
            yield _EXACT if asked.is_name else _MISSPELT, entry, ""
        elif certain and (asked.is_name or asked.kind != "option"):
            yield _EXACT, entry, ""
    if certain and asked.kind != "option":
        yield from _providers(index, name, _PROGRAM + asked.wants_program)
        members = (each for each in index.ending_in(name, 20) if each.source == "nixpkgs")
        yield from ((_IN_A_SET * each.weight / 2, each, "") for each in members)
    if asked.is_name and "." in name:
        yield from _by_path(index, tuple(words.dotted_names(name)))


def _providers(index: Index, program: str, score: float) -> Iterator[_Found]:
    """Those at the top first, and among them one that is known for that program."""
    packages = index.providers(program) or index.providers(program := program.lower())
    for package in sorted(packages, key=lambda name: (name.count("."), len(name)))[:20]:
        # The list of programs names outputs too, such as `bind.dnsutils`.
        names = (package, package.rpartition(".")[0])
        entry = next((e for n in names for e in index.named(n) if e.source == "nixpkgs"), None)
        is_main = entry and index.details(entry.id)["main_program"] == program
        weight = 1 if "." not in package or not entry else min(entry.weight, 0.95)
        entry = entry._replace(name=package) if entry else Entry(0, "nixpkgs", package, 1, "", "")
        yield (
            score + (weight + 0.01 * bool(is_main) + 0.1 * (package == program)) / 2,
            entry,
            program,
        )


def _by_path(index: Index, path: tuple[str, ...]) -> Iterator[_Found]:
    """An option under names of the user's, a group's members, or what a misspelt path may be."""
    for system in tree.SYSTEMS:
        found = tree.look_up(index, system, path)
        nearest = found.nearest() if found.kind == "missing" else []
        for rank, each in enumerate(
            [tree.look_up(index, system, near) for near in nearest] or [found]
        ):
            score = (_IN_A_SET if nearest else _EXACT - 0.5) - rank / 10
            if each.kind == "group":
                inside = index.children(system, each.path)
                for entry in index.by_id(filter(None, list(inside.values())[:60])):
                    yield (
                        score - 1 + entry.name.endswith(".enable") / 2 + entry.weight / 4,
                        entry,
                        "",
                    )
            elif each.kind != "missing" and each.option:
                named = index.named(".".join(each.option.path))
                yield from ((score, entry, "") for entry in named if entry.source == system)


def _by_spelling(index: Index, name: str) -> Iterator[_Found]:
    holder, _, last = name.lower().rpartition(".")
    if not 2 < len(last) < 60:
        return
    for rank, near in enumerate(index.spelt_like("name", last, 5)):
        for entry in index.ending_in(near, 8):
            if entry.source == "nixpkgs" and ("." in entry.name or not holder):
                weight = 1 if holder and entry.name.lower().startswith(holder) else entry.weight
                yield (_MISSPELT + 0.1 - rank / 50) * weight, entry, ""
    for near in index.spelt_like("program", last, 2) if not holder else ():
        yield from ((_MISSPELT * score, e, p) for score, e, p in _providers(index, near, 0.45))


def _current(index: Index, entry: Entry, asked: Question) -> Entry:
    """An old name stands for its successor, unless it is the very thing that is asked for."""
    if entry.source == "nixpkgs" or entry.weight == 1 or [entry.name] == asked.names:
        return entry
    path = tree.successor(index.details(entry.id)["description"])
    option = tree.look_up(index, entry.source, path).option if path else None  # type: ignore[arg-type]
    named = index.named(".".join(option.path)) if option else []
    return next((each for each in named if each.source == entry.source), entry)


def _hit(index: Index, entry: Entry, program: str) -> Hit:
    details = index.details(entry.id) if entry.id else {"description": ""}
    if entry.source == "nixpkgs":
        kind = {"kind": "program", "program": program} if program else {"kind": "package"}
        return kind | {"name": entry.name} | details
    others = (each.source for each in index.named(entry.name) if each.weight == 1)
    systems = dict.fromkeys([entry.source, *others])
    names = [layout.SYSTEM_NAMES[system] for system in systems if system != "nixpkgs"]
    return {"kind": "option", "name": entry.name, "systems": names} | details
