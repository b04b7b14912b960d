"""Shows a model the code that failed, and takes a code block in its answer as a patch to that."""

import asyncio
import contextlib
from dataclasses import dataclass

from genie_agent.core.errors import Refused
from genie_agent.readers.placing import place_blocks
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.files import Files
from genie_agent.root.agent.findings import failure, is_repaired
from genie_agent.root.tools.toolbox import Toolbox
from genie_agent.root.turn.failing_lines import Place, describe_places, failing_places
from genie_agent.root.worktrees.browse import BadPath
from genie_agent.wire.results import Draft


@dataclass(frozen=True)
class CodeAtFault:
    files: Files
    toolbox: Toolbox

    async def show_lines(self, caller: Caller) -> None:
        steps = caller.history.steps(this_turn=True)
        if any(step.event.tool == "lines" for step in steps):
            return
        if places := (await self._places(caller))[1]:
            outcome = Outcome(describe_places(places))
            self.toolbox.record_step(caller, "lines", {}, outcome, by_root=True)

    async def apply_code_blocks(self, caller: Caller, draft: Draft) -> None:
        """The edit is then judged like any other. A model that edited by itself has had its say."""
        has_block = "```" in draft.answer or "~~~" in draft.answer
        if not (has_block and self.toolbox.offered(caller, ["edit"])):
            return
        steps = caller.history.steps(this_turn=True, part=None)
        if any(s.event.tool in ("edit", "write") and not s.event.failed for s in steps):
            return
        tree, places = await self._places(caller)
        browser = self.files.browser(caller, tree) if places else None
        with contextlib.suppress(Refused, ToolError, BadPath):
            # Writing back a text that lost bytes in the reading would damage the file.
            intact = [
                tuple(place)
                for place in places
                if browser and browser.existing(place.path).read_bytes() == place.text.encode()
            ]
            if not intact:
                return
            doing, sender = "Placing the code", caller.history.sender
            changed = await self.files.readers.run(
                place_blocks, draft.answer, intact, doing=doing, sender=sender
            )
            for path, text in changed.items():
                await self.files.write(caller, tree, path, text)

    async def _places(self, caller: Caller) -> tuple[str, list[Place]]:
        """The worktree that failed, and where. None are left once a rule has repaired it."""
        failed = failure(caller.history)
        if not failed or failed.flake not in caller.trees() or is_repaired(caller.history):
            return "", []
        browser = self.files.browser(caller, failed.flake)
        return failed.flake, await asyncio.to_thread(failing_places, browser, failed)
