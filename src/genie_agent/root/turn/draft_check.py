"""A second opinion on a draft, from a call that has seen none of its making."""

import asyncio
import contextlib
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

import re2
from pydantic import BaseModel

from genie_agent.core import tokens
from genie_agent.core.text import untrusted
from genie_agent.llm.client import ModelError
from genie_agent.llm.schema import response_format
from genie_agent.llm.verdict import read_verdict
from genie_agent.root.access.caller import Caller
from genie_agent.root.agent.findings import findings
from genie_agent.root.agent.probe import is_small
from genie_agent.root.ledger.events import DraftVerified, ReworkStarted
from genie_agent.root.ledger.history import History
from genie_agent.root.policy.spending import Accounts, OverBudget
from genie_agent.root.tools.toolbox import TOOLS
from genie_agent.root.turn.citations import Citations
from genie_agent.root.worktrees.browse import BadPath, Browser
from genie_agent.wire.post import FixEvidence, Post
from genie_agent.wire.results import Citation, Draft, Unsupported, Verification

_PROMPT = files("genie_agent.root").joinpath("prompts/verifier.md").read_text(encoding="utf-8")
_FILE_NAME = re2.compile(r"[\w./-]*\w\.\w+")
_SOURCES = 6


class _BareVerdict(BaseModel):
    # For a small model, which gets no rework: writing a reason would be most of the call's time.
    verdict: Literal["supported", "unsupported", "unrelated"]


@dataclass(frozen=True)
class DraftCheck:
    accounts: Accounts
    citations: Citations

    def has_sources(self, caller: Caller, draft: Draft) -> bool:
        """Whether anything could bear the draft out. A rework gets no pass for citing nothing."""
        history = caller.history
        return bool(draft.evidence or history.in_turn(ReworkStarted) or _results(history))

    async def verify_draft(self, caller: Caller, draft: Draft, post: Post) -> str:
        """Returns a verdict, `unavailable`, or `skipped` where no check is due."""
        account, history = self.accounts(caller.history), caller.history
        fixes = [item for item in post.evidence or [] if isinstance(item, FixEvidence)]
        if any(fix.verified for fix in fixes) or not self.has_sources(caller, draft):
            return "skipped"
        if account.level == "tight":
            return "supported" if await self._is_quoted(caller, draft) else "unrelated"
        small = is_small(account)
        sources = findings(history) if small else await self._pick_sources(caller, draft)
        if fixes:
            result = "It evaluates with this patch." if fixes[0].offered else "The patch failed."
            sources["patch"] = f"{result}\n{fixes[0].diff}"
        pieces = {"question": history.question(), "draft": draft.answer}
        pieces |= {
            f"source {number}": f"{name}\n{text}"
            for number, (name, text) in enumerate(sources.items(), 1)
        }
        # A byte for each token, so that it fits whatever the text is.
        room = account.context_tokens - account.reply_tokens - len(_PROMPT)
        shown = "\n\n".join(
            untrusted(name, text, room // len(pieces)) for name, text in pieces.items()
        )
        request = {
            "messages": [
                {"role": "system", "content": _PROMPT},
                {"role": "user", "content": shown},
            ],
            "response_format": response_format(
                "verification", _BareVerdict if small else Verification
            ),
            "temperature": 0,
        }
        verdict = None
        with contextlib.suppress(OverBudget, ModelError, ValueError):
            reply = await account.call(
                request, tokens.estimate(_PROMPT + shown), "verify", kept_back=0
            )
            verdict = None if reply.cut_off else read_verdict(Verification, reply.json_text).root
        outcome = verdict.verdict if verdict else "unavailable"
        reason = {"reason": verdict.reason} if isinstance(verdict, Unsupported) else None
        history.record(DraftVerified(outcome), reason)
        return outcome

    async def _is_quoted(self, caller: Caller, draft: Draft) -> bool:
        """All that can be checked without a call."""
        quotes = draft.evidence[:_SOURCES]
        return any([await self.citations.is_supported(caller, quote) for quote in quotes])

    async def _pick_sources(self, caller: Caller, draft: Draft) -> dict[str, str]:
        """First what the question names and nobody read, where a draft is likeliest wrong."""
        history, sources = caller.history, {}
        if caller.trees():
            steps = history.steps(this_turn=True, part=None)
            read = {
                str(step.body["arguments"].get("path"))
                for step in steps
                if step.event.tool == "read"
            }
            sources = await asyncio.to_thread(
                _named_files, self.citations.files.browser(caller, ""), history.question(), read
            )
        cited = [*draft.evidence[:_SOURCES], Citation(source="eval", quote="")]
        wanted = {name: Citation(source=name, quote="") for name in sources}
        wanted |= {citation.source[:200]: citation for citation in cited}
        picked: list[dict[str, str]] = []
        for name, citation in wanted.items():
            texts = (
                [sources[name]]
                if name in sources
                else await self.citations.texts_of(caller, citation)
            )
            if before := texts and await self.citations.texts_before_patch(caller, citation):
                picked.append(
                    {f"{name}, patched": texts[-1], f"{name}, before the patch": before[-1]}
                )
            elif texts:
                picked.append({name: texts[-1]})
        if not draft.evidence:
            picked += [{tool: text} for tool, text in _results(history).items() if tool != "eval"]
        return {name: text for versions in picked[:_SOURCES] for name, text in versions.items()}


def _results(history: History) -> dict[str, str]:
    """What the turn has found, by tool, the latest first. A model's own words are no evidence."""
    results: dict[str, str] = {}
    for step in reversed(history.steps(this_turn=True, part=None)):
        name, tool = step.event.tool, TOOLS.get(step.event.tool)
        is_found = tool.result_by != "model" if tool else name in ("lines", "repair")
        is_empty = name in ("edit", "write") or (name == "recall" and not step.body["evidence"])
        if is_found and not (is_empty or step.event.failed):
            results[name] = f"{results.get(name, '')}\n\n{step.body['result']}".strip()
    return results


def _named_files(browser: Browser, question: str, read: set[str]) -> dict[str, str]:
    named = {word.removeprefix("./") for word in _FILE_NAME.findall(question)}
    found: dict[str, str] = {}
    for path in browser.files() if named else ():
        if (
            len(found) < _SOURCES // 2
            and path not in read
            and named & {path, path.rpartition("/")[2]}
        ):
            with contextlib.suppress(BadPath):
                found[path] = browser.text(path)
    return found
