"""No invented names: a draft's options and packages are looked up before it is posted."""

import contextlib
import re
from dataclasses import dataclass

import re2

from genie_agent.core import draft_names
from genie_agent.core.budget import MODEL_CALL
from genie_agent.core.draft_names import PACKAGES
from genie_agent.core.errors import Refused
from genie_agent.core.linear import run_linear
from genie_agent.core.options import Lookup, OptionPath
from genie_agent.core.text import code_span
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.options import OwnOptions, subject_of
from genie_agent.root.evaluation.commands import dotted
from genie_agent.root.knowledge.index import existence
from genie_agent.root.knowledge.index.existence import Invented
from genie_agent.root.knowledge.index.store import Index
from genie_agent.root.policy.settings import THRESHOLD, Settings
from genie_agent.root.policy.spending import Accounts
from genie_agent.root.tools.toolbox import Toolbox
from genie_agent.wire.post import EvalEvidence
from genie_agent.wire.results import Draft

_SENT_BACK = "Not posted, since it has names that do not exist."
_MOST_SAID = 6
_CONFIDENCE = 0.4
_CODE = re2.compile(r"(?s)```(.*?)```|`([^`]+)`|([\w-]+(?:\.[\w-]+)+)")
_A_USER = ("home-manager", "users", "user")
# A draft that speaks of another module system may mean that one's options.
_OTHER_SYSTEMS = {
    "home": re.compile(r"NixOS|configuration\.nix|nix-darwin"),
    "nixos": re.compile(r"(?i)home[ -]manager|home\.nix"),
    "darwin": re.compile(r"(?i)home[ -]manager|home\.nix"),
}


@dataclass(frozen=True)
class NameCheck:
    settings: Settings
    accounts: Accounts
    toolbox: Toolbox
    own_options: OwnOptions
    index: Index

    async def checked(self, caller: Caller, draft: Draft) -> Draft | None:
        """The draft, marked if need be. None if it has gone back to the model, which is once."""
        if not (remarks := await self.remarks(caller, draft.answer)):
            return draft
        history = caller.history
        replies = (step for step in history.steps(this_turn=True) if step.event.tool == "reply")
        has_been_back = any(step.body["result"].startswith(_SENT_BACK) for step in replies)
        forecast = self.accounts(history).forecast(1, 0, calls_in_sequence=1)
        if not has_been_back and history.decide(MODEL_CALL, forecast).allowed:
            said = Outcome("\n".join([_SENT_BACK, *remarks, "Reply once more, with real names."]))
            self.toolbox.record_step(caller, "reply", draft.model_dump(), said, by_root=False)
            return None
        confidence = min(draft.confidence, _CONFIDENCE, self.settings.in_force(THRESHOLD) / 2)
        return draft.model_copy(update={"confidence": confidence, "gaps": remarks + draft.gaps})

    async def remarks(self, caller: Caller, text: str) -> list[str]:
        """One sentence for each name that does not exist."""
        names = await run_linear(len(text), lambda: draft_names.names_in(text))
        if not names.used:
            return []
        history = caller.history
        errors = (e.result.stderr_tail for e in history.evidence() if isinstance(e, EvalEvidence))
        asked = "\n".join([history.question(), *errors])
        own, invented = await self._in_own_configuration(caller, names.used), []
        for path in names.used:
            if found := own.get(path):
                is_wary = bool(_OTHER_SYSTEMS[found[0].system].search(text)) and path[0] != PACKAGES
                is_wary |= existence.may_bring_its_own(text)
                verdict = existence.by_evaluation(found, self.index, is_wary=is_wary)
            else:
                # Files that could not be read may declare anything.
                is_wary = bool(caller.trees()) or existence.may_bring_its_own(text + asked)
                verdict = existence.by_index(path, self.index, is_wary=is_wary)
            if verdict and not _is_only_quoted(verdict, asked, text):
                invented.append(verdict)
        return list(dict.fromkeys(map(_remark, invented)))[:_MOST_SAID]

    async def _in_own_configuration(
        self, caller: Caller, paths: list[OptionPath]
    ) -> dict[OptionPath, list[Lookup]]:
        """Each path as it is, and as an option of a Home Manager user. Empty if there is none."""
        found: dict[OptionPath, Lookup] = {}
        if subject := subject_of(caller):
            as_users = [_A_USER + path for path in paths if path[0] != PACKAGES]
            with contextlib.suppress(Refused, ToolError):
                lookups = await self.own_options.look_up(caller, *subject, paths + as_users)
                found = {each.path: each for each in lookups if each.system in _OTHER_SYSTEMS}
        # Not every configuration shows its packages.
        blind = {path for path, each in found.items() if (each.kind, each.known) == ("value", 1)}
        return {
            path: [found[each] for each in (path, _A_USER + path) if each in found]
            for path in paths
            if path in found and not (path[0] == PACKAGES and path in blind)
        }


def _is_only_quoted(invented: Invented, asked: str, draft: str) -> bool:
    """An answer shows the asker's own mistake, beside what is right or the advice to remove it."""
    if not all(_has_word(asked, name) for name in invented.path[-3:] if name != PACKAGES):
        return False
    if invented.removed or not invented.nearest:
        return bool(re.search(r"(?i)\b(?:remov|delet|drop|replac|not exist|no such)", draft))
    new_names = {name for near in invented.nearest for name in near} - set(invented.path)
    # In prose, "enable" is only a word.
    code = " ".join("".join(parts) for parts in _CODE.findall(draft))
    return any(_has_word(code, name) for name in new_names)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))


def _remark(invented: Invented) -> str:
    name = code_span(dotted(list(invented.path))[:200])
    kind = "package" if invented.path[0] == PACKAGES else "option"
    where = "your configuration" if invented.by_evaluation else "Genie's index"
    if invented.removed:
        return f"The option {name} has been removed."
    nearest = ", ".join(code_span(dotted(list(path))) for path in invented.nearest)
    return f"The {kind} {name} does not exist in {where}." + (
        f" Nearest: {nearest}." * bool(nearest)
    )
