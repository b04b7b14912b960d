"""An option that has to be set, where there is one right value."""

import re
from collections.abc import Iterator

from genie_agent.repair import definitions, edits, flakes
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.definitions import Path
from genie_agent.repair.diagnoses import UnsetOption
from genie_agent.repair.source import Source
from genie_agent.repair.tree import Node

_ADVICE = " Change it to the release that you first installed, if that was an earlier one."


@rule(UnsetOption)
def required(error: UnsetOption, case: Case) -> Iterator[Candidate]:
    own = error.option[3:] if error.option[0] == "home-manager" else error.option
    for source, body, written in list(_places(case, error.option, own))[:1]:
        value, certain = (error.default, True) if error.default else _value(case, error, own)
        if value:
            text = f"{edits.dotted(own[written:])} = {value};"
            why = f"`{edits.dotted(own)}` must be set.{_ADVICE * (own[-1] == 'stateVersion')}"
            siblings = [x for x in body.children if x.names[: 1 - written] == own[: 1 - written]]
            edit = (
                edits.add_after(source, siblings[-1], text)
                if siblings
                else edits.append(source, body, text)
            )
            yield Candidate(why, [edit], certain)


def _places(case: Case, option: Path, own: Path) -> Iterator[tuple[Source, Node, int]]:
    """Sets that can take it, each with how many of the option's names lead to it."""
    is_embedded = option != own
    sources = case.sources("home") if is_embedded else flakes.main_modules(case)
    for each in definitions.find(sources, option[:3]) if is_embedded else ():
        value = each.value.result if each.value else None
        path = next(value.walk("path"), None) if value and value.kind in ("path", "apply") else None
        if path and (source := case.source(each.source.target(path.text))):
            sources = [source]
        elif (
            value and (body := value.last.result if value.kind == "lambda" else value).kind == "set"
        ):
            yield each.source, body, 0
    for source in sources if len(sources) == 1 or not is_embedded else ():
        if found := definitions.module_body(source):
            group = flakes.binding(found, own[0])
            yield (source, group, 1) if group and group.kind == "set" else (source, found, 0)
    for source, _, argument in flakes.configurations(case) if not is_embedded else ():
        modules = flakes.binding(argument, "modules")
        for module in modules.children if modules else ():
            inner = module.bare.last.result if module.bare.kind == "lambda" else module
            yield from [(source, inner, 0)] * (inner.kind == "set")


def _value(case: Case, error: UnsetOption, own: Path) -> tuple[str, bool]:
    said = " ".join(source.text for source in case.sources("e"))
    user = re.search(r'\busername\s*=\s*"([\w.-]+)"', said)
    folder = re.search(r'\bhomeDirectory\s*=\s*"/\w+/([\w.-]+)"', said)
    if own == ("home", "homeDirectory") and user:
        is_mac = "darwin" in said and "linux" not in said
        return f'"/{"Users" if is_mac else "home"}/{user[1]}"', True
    if own == ("home", "username") and folder:
        return f'"{folder[1]}"', True
    if own == ("system", "stateVersion"):
        advised = re.search(r"system\.stateVersion = (\d+);", case.failure.error)
        return advised[1] if advised else "", True
    if own != ("home", "stateVersion"):
        return "", False
    if (
        len(versions := set(re.findall(r'(?m)^[^#\n]*stateVersion\s*=\s*("\d\d\.\d\d")', said)))
        == 1
    ):
        return versions.pop(), True
    if commented := re.search(r'#\s*home\.stateVersion\s*=\s*("\d\d\.\d\d")', said):
        return commented[1], True
    lookup = case.options([error.option]).get(error.option)
    releases = lookup.option.choices if lookup and lookup.option else ()
    # The newest suits a new installation, and changes defaults under an older one.
    return releases[-1] if releases else "", False
