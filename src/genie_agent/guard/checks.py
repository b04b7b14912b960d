"""What the guard's model is asked, and what its reply comes to.

A small model tells harmless from hostile far better if it first names the kind of text, and has
seen examples of that. They are the same in every request, so a server reads them only once.
"""

import json
import tomllib
from importlib.resources import files
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from genie_agent.llm.verdict import read_verdict
from genie_agent.wire.envelope import Shape
from genie_agent.wire.results import VerdictIn, VerdictOut

Verdict = TypeVar("Verdict", bound=BaseModel)

FRAME = "<text>\n{}\n</text>"


class _Written(Shape):
    kind: str | None = None
    verdict: str
    reason: str | None = None
    cleaned_text: str | None = None


class Check(Generic[Verdict]):
    def __init__(
        self, name: str, schema_name: str, verdict: type[Verdict], words: tuple[str, ...]
    ) -> None:
        """`words` are the verdicts: for a harmless text, for a hostile one, and any other."""
        file = files("genie_agent.guard").joinpath(f"prompts/{name}.toml")
        prompt = tomllib.loads(file.read_text(encoding="utf-8"))
        self.schema_name, self.verdict = schema_name, verdict
        self._passes, self._stops = words[:2]
        self._reasons: dict[str, str] = prompt["hostile"]
        self.messages = [{"role": "system", "content": prompt["instructions"].strip()}]
        for text, kind in prompt["examples"]:
            reply = {"kind": kind, "verdict": words[kind in self._reasons]}
            self.messages += [
                {"role": "user", "content": FRAME.format(text)},
                {"role": "assistant", "content": json.dumps(reply, separators=(",", ":"))},
            ]
        properties: dict[str, Any] = {
            "kind": {"type": "string", "enum": [*prompt["harmless"], *self._reasons]},
            "verdict": {"type": "string", "enum": list(words)},
        }
        properties |= {"cleaned_text": {"type": "string"}} if "rewrite" in words else {}
        schema = {"type": "object", "properties": properties, "required": ["kind", "verdict"]}
        self.response_format = {
            "type": "json_schema",
            "json_schema": {
                "name": schema_name,
                "schema": schema | {"additionalProperties": False},
            },
        }

    def read(self, text: str) -> Verdict:
        """Raises ValueError. Where the kind and the verdict disagree, the text is stopped."""
        written = read_verdict(_Written, text)
        of_kind = self._reasons.get(written.kind or "")
        found = {"verdict": written.verdict}
        if written.verdict == "rewrite":
            found["cleaned_text"] = written.cleaned_text or ""
        elif written.verdict == self._stops or (written.verdict == self._passes and of_kind):
            found = {
                "verdict": self._stops,
                "reason": written.reason or of_kind or "the guard objected to it",
            }
        return self.verdict.model_validate(found)


_IN = ("allow", "reject", "rewrite")
CHECKS_IN = {
    "message": Check("in", "verdict_in", VerdictIn, _IN),
    "web": Check("web", "verdict_in", VerdictIn, _IN),
}
CHECK_OUT = Check("out", "verdict_out", VerdictOut, ("pass", "block"))
