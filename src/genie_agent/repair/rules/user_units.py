"""A systemd unit in NixOS's words, where Home Manager wants the unit file's own sections."""

from collections.abc import Iterator

from genie_agent.repair import definitions, edits
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.diagnoses import WrongOptionType

_OF_UNIT = ("description", "documentation", "after", "before", "wants", "requires", "partOf")
_IN_A_UNIT_FILE = {
    **{name: f"Unit.{name[0].upper()}{name[1:]}" for name in _OF_UNIT},
    "wantedBy": "Install.WantedBy",
    "requiredBy": "Install.RequiredBy",
    "unitConfig": "Unit",
    "serviceConfig": "Service",
    "timerConfig": "Timer",
}


@rule(WrongOptionType)
def sections(error: WrongOptionType, case: Case) -> Iterator[Candidate]:
    """All of the unit's at once: `serviceConfig` would pass, as a section that systemd ignores."""
    unit, name = error.option[:-1], error.option[-1]
    if unit[-4:-2] != ("systemd", "user") or name not in _IN_A_UNIT_FILE:
        return
    sources = list(filter(None, map(case.source, error.files)))
    changes = [
        edits.replace(each.source, each.key, new)
        for old, new in _IN_A_UNIT_FILE.items()
        for each in definitions.find(sources, (*unit, old))
        if each.binding.kind == "binding" and unit[-1] in (key.text for key in each.keys)
    ]
    if changes:
        why = "Home Manager takes a unit's own sections, such as `Unit.Description` and `Service`."
        yield Candidate(why, changes)
