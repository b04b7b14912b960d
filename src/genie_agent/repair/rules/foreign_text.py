"""What an editor, a web page or another language left in the file."""

import re
from collections.abc import Iterator

from genie_agent.repair import mending
from genie_agent.repair.case import Candidate, Case, rule
from genie_agent.repair.diagnoses import BadSyntax, Failure
from genie_agent.repair.edits import Edit, replace

_LOOKALIKES = {
    "\ufeff": "",
    "\u200b": "",
    "\u00a0": " ",
    "\u202f": " ",
    "\u3000": " ",
    "\uff1b": ";",
}


@rule(BadSyntax)
def invisible(_: BadSyntax, case: Case) -> Iterator[Candidate]:
    for source, _at in mending.broken(case):
        odd = [x for x in source.tokens if x.kind == "invalid" and source.of(x) in _LOOKALIKES]
        if odd:
            code = f"U+{ord(source.of(odd[0])):04X}"
            why = f"Nix cannot read the character {code} on {mending.place(source, odd[0])}."
            yield Candidate(why, [replace(source, x, _LOOKALIKES[source.of(x)]) for x in odd])


@rule(BadSyntax)
def comments(_: BadSyntax, case: Case) -> Iterator[Candidate]:
    for source, at in mending.broken(case):
        token = source.tokens[at]
        if found := re.compile("//|--(?= )").match(source.text, token.start):
            why = f"A comment begins with `#`, not `{found[0]}`."
            yield Candidate(why, [Edit(source.name, found.start(), found.end(), "#")])


@rule(Failure)
def trailing_slash(failure: Failure, case: Case) -> Iterator[Candidate]:
    if "trailing slash" in failure.headline:
        for source, _ in list(case.places())[:1]:
            ends = [x.end for x in source.tokens if x.kind == "path" and source.of(x)[-1] == "/"]
            changes = [Edit(source.name, end - 1, end, "") for end in ends]
            yield Candidate("A path may not end in a slash.", changes)
