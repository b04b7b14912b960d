"""Asks the guard's model for verdicts. Whatever is not a whole, valid verdict passes nothing."""

import asyncio
from functools import partial

import re2
import structlog

from genie_agent.core import tokens
from genie_agent.core.linear import run_linear
from genie_agent.core.redactor import Redactor
from genie_agent.guard.checks import CHECK_OUT, CHECKS_IN, FRAME, Check, Verdict
from genie_agent.guard.pieces import overlapping_pieces
from genie_agent.llm.client import ModelClient, ModelError
from genie_agent.wire.envelope import Refused
from genie_agent.wire.guard import ScreenedIn, ScreenedOut, ScreenIn, ScreenOut
from genie_agent.wire.results import Allow, Block, Reject

log = structlog.get_logger()

_FRAME_TAG = re2.compile(r"(?i)<(\s*/?\s*text\s*)>")
_TEMPLATE_TOKENS_PER_MESSAGE = 12


class Judge:
    def __init__(self, client: ModelClient, redactor: Redactor, timeout_s: float) -> None:
        self._client = client
        self._redactor = redactor
        self._timeout_s = timeout_s
        self._reply_tokens = min(client.model.context_tokens // 4, 4096)

    async def screen_in(self, request: ScreenIn) -> ScreenedIn:
        verdicts = await self._judge(CHECKS_IN[request.source], request.text, request.lane)
        objections = [each.root for each in verdicts if not isinstance(each.root, Allow)]
        if objections and len(verdicts) > 1:
            # Rewrites of overlapping pieces cannot be joined without keeping unjudged text.
            return ScreenedIn(
                result=Reject(verdict="reject", reason="a part of it was not allowed")
            )
        return ScreenedIn(result=verdicts[0].root)

    async def screen_out(self, request: ScreenOut) -> ScreenedOut:
        verdicts = await self._judge(CHECK_OUT, request.text, request.lane)
        blocks = [each.root for each in verdicts if isinstance(each.root, Block)]
        return ScreenedOut(result=blocks[0] if blocks else verdicts[0].root)

    async def _judge(self, check: Check[Verdict], text: str, lane: str) -> list[Verdict]:
        text = await run_linear(len(text), partial(self._fit_to_frame, text))
        fixed = [FRAME, *(message["content"] for message in check.messages)]
        spent = tokens.estimate("".join(fixed)) + _TEMPLATE_TOKENS_PER_MESSAGE * len(fixed)
        spent += self._reply_tokens
        # A byte for each token left, since hostile text can be made to tokenize that badly.
        pieces = overlapping_pieces(text, self._client.model.context_tokens - spent)
        cause, is_down = None, False
        try:
            async with asyncio.timeout(self._timeout_s), asyncio.TaskGroup() as group:
                calls = [group.create_task(self._ask(check, piece, lane)) for piece in pieces]
        except* (ModelError, TimeoutError) as failures:
            cause = str(failures.exceptions[0]) or "no verdict came within guard.timeout_s"
            is_down = any(isinstance(e, ModelError) and e.down for e in failures.exceptions)
        if cause:  # Raised inside `except*`, Python 3.11.2 would wrap it in a group.
            log.warning("no verdict", check=check.schema_name, cause=cause)
            raise Refused("down" if is_down else "unavailable", cause)
        verdicts = [call.result() for call in calls]
        found = sorted({verdict.model_dump()["verdict"] for verdict in verdicts})
        log.info("judged", check=check.schema_name, verdict=",".join(found))
        return verdicts

    def _fit_to_frame(self, text: str) -> str:
        text = self._redactor.redact(text)
        return str(_FRAME_TAG.sub(r"[\1]", text)) if "<" in text else text

    async def _ask(self, check: Check[Verdict], piece: str, lane: str) -> Verdict:
        request = {
            "messages": [*check.messages, {"role": "user", "content": FRAME.format(piece)}],
            "response_format": check.response_format,
            "max_tokens": self._reply_tokens,
            "temperature": 0,
        }
        reply = await self._client.complete(request, lane)
        if reply.cut_off:
            raise ModelError("the verdict was cut off")
        try:
            verdict = check.read(reply.json_text)
        except ValueError:
            raise ModelError("the verdict was empty or malformed") from None
        return check.verdict.model_validate(self._redactor.redact_json(verdict.model_dump()))
