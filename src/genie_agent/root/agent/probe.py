"""Finds out whether a model can drive tools, by giving it the smallest task that needs one."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from typing import Any

from genie_agent.llm.client import ModelError
from genie_agent.llm.reply import Reply
from genie_agent.root.ledger.events import ModelProbed, Record
from genie_agent.root.policy.spending import Account, OverBudget
from genie_agent.root.tools.toolbox import TOOLS

# Another model may be served under the same name by then.
_HOLDS_S = 24 * 3600
_PROMPT_TOKENS = 350
_FILE = 'rec {\n  port = 80;\n  url = "http://host:${port}";\n}'
_TASK = "error: cannot coerce an integer to a string\n\na.nix\n" + "\n".join(
    f"{number}: {line}" for number, line in enumerate(_FILE.split("\n"), 1)
)
# The ways to repair it, and all that they add to the file or take from it.
_REPAIR = re.compile(
    r'\$\{\(?(builtins\.)?toString[ (]+port\)*\}|"80"|toString 80|\+ [^;]*toString'
)
_REPAIRS_CHANGE = re.compile(r'builtins\.|toString|[\s"()+${}]')
_REQUEST = {
    "messages": [
        {"role": "system", "content": "Repair the file with one call of `edit`."},
        {"role": "user", "content": _TASK},
    ],
    "tools": [TOOLS["edit"].offer],
    "temperature": 0,
    "max_tokens": 200,
}


def is_small(account: Account) -> bool:
    """Whether the model cannot drive tools, as far as is known."""
    probed = _last_probe(account)
    return not probed.event.drives_tools if probed else account.model.weak


@dataclass(frozen=True)
class Probe:
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run_if_due(self, account: Account) -> None:
        """If no reply comes, nothing is learned, and the model is treated as before."""
        if _is_known(account):
            return
        async with self._one_at_a_time:
            if _is_known(account):
                return
            try:
                reply = await account.call(_REQUEST, _PROMPT_TOKENS, "probe", kept_back=1)
            except (ModelError, OverBudget):
                return
            if (passed := _passes(reply)) is not None:
                account.history.record(ModelProbed(account.model.model.id, passed))


def _passes(reply: Reply) -> bool | None:
    """Whether its edit applies, and repairs the file. None if it did not get to the task."""
    if reply.cut_off and not (reply.calls or reply.content):
        return None  # It may still have been thinking.
    try:
        name, arguments = _first_call(reply)
        if name != "edit":
            return None
        old, edited = arguments["old"], _FILE.replace(arguments["old"], arguments["new"], 1)
        applies = arguments["path"].removeprefix("./") == "a.nix" and _FILE.count(old) == 1
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False
    is_intact = _REPAIRS_CHANGE.sub("", edited) == _REPAIRS_CHANGE.sub("", _FILE)
    return applies and is_intact and bool(_REPAIR.search(edited))


def _first_call(reply: Reply) -> tuple[str, Any]:
    """A worker also takes a call that the server has left in the text."""
    if reply.calls:
        return reply.calls[0][0], json.loads(reply.calls[0][1])
    call, _ = json.JSONDecoder().raw_decode(reply.content, reply.content.index("{"))
    return call["name"], call.get("arguments") or call["parameters"]


def _last_probe(account: Account) -> Record[ModelProbed] | None:
    found = account.history.ledger.newest(ModelProbed, 1)
    return next((each for each in found if each.event.model == account.model.model.id), None)


def _is_known(account: Account) -> bool:
    probed = _last_probe(account)
    return probed is not None and account.history.ledger.clock() - probed.at < _HOLDS_S
