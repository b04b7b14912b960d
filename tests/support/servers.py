"""Stand-ins for model servers, each with the rules that its documentation and users report.

All play one model: it calls `recall` twice at once, then answers in prose, so that a turn goes
through a tool round trip and a request that is bound to the draft's schema.
"""

import itertools
import json

from support.model import Http, ScriptedModel, draft

ANSWER = "The value depends on itself."
THOUGHT = "PRIVATE musing"
KNOWN = {"model", "messages", "tools", "tool_choice", "response_format", "temperature", "stream"}
KNOWN |= {"stream_options", "max_tokens", "max_completion_tokens", "reasoning_effort"}


class Refusal(Exception):
    pass


def need(rule, message, **more):
    if not rule:
        raise Refusal({"message": message, **more})


def events(*chunks, end="data: [DONE]\n\n"):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + end


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def pieces(text, size=7):
    return [text[start : start + size] for start in range(0, len(text), size)]


def schema_of(body):
    return body.get("response_format", {}).get("json_schema", {}).get("schema")


def own_messages(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


class StandIn(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.taken, self.refused = [], []

    def answer(self, body, headers):
        try:
            self.check(body)
        except Refusal as refusal:
            self.refused.append(refusal.args[0]["message"])
            return Http(400, json.dumps(self.error(refusal.args[0])))
        self.taken.append(body)
        content, made = self.write(body)
        chunks = [*self.think(body), *(delta(content=piece) for piece in pieces(content))]
        chunks += [chunk for number, call in enumerate(made) for chunk in self.call(number, call)]
        return self.send(body, [*chunks, delta("tool_calls" if made else "stop")])

    def write(self, body):
        asked = json.dumps([body.get("response_format"), body["messages"][0]])
        if "response_format" not in body:
            if body["messages"][-1]["role"] == "tool":
                return ANSWER, []
            return "", [json.dumps({"query": query}) for query in ("recursion", "overlay")]
        if "escalate_forced" in asked and "unsupported" not in asked:
            return json.dumps(draft(ANSWER)), []
        good = "supported" if "unsupported" in asked else "allow" if "reject" in asked else "pass"
        # One object has room for every variant's fields.
        spare = {"reason": "It is fine."} if "properties" in (schema_of(body) or {}) else {}
        return json.dumps({"verdict": good} | spare), []

    def check(self, body):
        pass

    def error(self, error):
        return {"error": error}

    def think(self, body):
        return []

    def call(self, number, arguments):
        first = {"index": number, "id": f"id{number}", "function": {"name": "recall"}}
        rest = [{"index": number, "function": {"arguments": x}} for x in pieces(arguments)]
        return [delta(tool_calls=[piece]) for piece in (first, *rest)]

    def send(self, body, chunks):
        assert body["stream"]
        return Http(200, events(*chunks, {"choices": [], "usage": {"total_tokens": 99}}))


class OpenAI(StandIn):
    def check(self, body):
        for name in body:
            need(name in KNOWN, f"Unknown parameter: '{name}'.", param=name)
        need(
            "max_tokens" not in body,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
        )
        need("temperature" not in body, "Unsupported value: 'temperature' does not support 0.2")
        need(
            "tools" not in body or body.get("reasoning_effort") == "none",
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )
        if schema := schema_of(body):
            assert schema["type"] == "object"
            assert "anyOf" not in schema


class DeepSeek(StandIn):
    def check(self, body):
        need(not schema_of(body), "This response_format type is unavailable now")
        need(
            "response_format" not in body or "json" in json.dumps(body["messages"]).lower(),
            "Prompt must contain the word 'json' in some form to use 'response_format'",
        )
        if "thinking" in body:
            need(
                "reasoning_effort" not in body,
                "thinking options type cannot be disabled when reasoning_effort is set",
            )
        elif "tools" in body:
            back = "The `reasoning_content` in the thinking mode must be passed back to the API."
            need(all(each.get("reasoning_content") for each in own_messages(body)), back)

    def think(self, body):
        return [] if "thinking" in body else [delta(reasoning_content=x) for x in pieces(THOUGHT)]


class Gemini(StandIn):
    def check(self, body):
        for name in body:
            need(name in KNOWN, f'Invalid JSON payload received. Unknown name "{name}"')
        need(
            body.get("reasoning_effort") != "none",
            "Budget 0 is invalid. This model only works in thinking mode.",
        )
        need(
            "additionalProperties" not in json.dumps(body.get("tools")),
            "Unknown name \"additionalProperties\" at 'tools[0].function_declarations[3]'",
        )
        need(
            not ("tools" in body and "response_format" in body),
            "Function calling with a response mime type: 'application/json' is unsupported",
        )
        for calls in filter(None, (each.get("tool_calls") for each in own_messages(body))):
            need("extra_content" in calls[0], "Function call is missing a thought_signature")

    def error(self, error):
        return [{"error": error | {"code": 400, "status": "INVALID_ARGUMENT"}}]

    def call(self, number, arguments):
        call = {"id": "", "function": {"name": "recall", "arguments": arguments}}
        signed = {} if number else {"extra_content": {"google": {"thought_signature": THOUGHT}}}
        return [delta(tool_calls=[call | signed])]


class OpenRouter(StandIn):
    BLOCK = (("type", "reasoning.text"), ("index", 0))
    stumbled = False

    def check(self, body):
        need(body.get("reasoning_effort") != "none", "Reasoning is mandatory for this endpoint")
        whole = [dict(self.BLOCK, text=THOUGHT, signature="s")]
        for each in itertools.takewhile(lambda m: m["role"] != "user", body["messages"][::-1]):
            if "tool_calls" in each:
                need(each.get("reasoning_details") == whole, "Provider returned error")

    def think(self, body):
        parts = [*({"text": piece} for piece in pieces(THOUGHT)), {"signature": "s"}]
        return [delta(reasoning_details=[dict(self.BLOCK, **part)]) for part in parts]

    def send(self, body, chunks):
        if not self.stumbled:
            self.stumbled = True
            chunks = [chunks[0], delta("error") | {"error": {"code": 502, "message": "Gone"}}]
        return Http(200, ": OPENROUTER PROCESSING\n\n" + super().send(body, chunks).body)


class LMStudio(StandIn):
    def check(self, body):
        need(
            not ("tools" in body and "response_format" in body),
            "Cannot combine structured output constraints with lazy grammar",
        )
        kind = body.get("response_format", {}).get("type")
        need(kind != "json_object", "'response_format.type' must be 'json_schema' or 'text'")
        for tool in body.get("tools", []):
            assert tool["function"]["parameters"].keys() >= {"type", "properties"}

    def error(self, error):
        return {"error": error["message"]}

    def send(self, body, chunks):
        for chunk in chunks if "response_format" in body else []:
            fields = chunk["choices"][0]["delta"]
            fields["reasoning_content"] = fields.pop("content", None)
        return super().send(body, chunks)


class Ollama(StandIn):
    def think(self, body):
        return [] if body.get("reasoning_effort") == "none" else [delta(reasoning=THOUGHT)]

    def send(self, body, chunks):
        if self.think(body) and body["messages"][-1]["content"].startswith("<text>"):
            chunks = [*self.think(body), delta("length")]  # It thinks until its tokens run out.
        return super().send(body, [each | {"system_fingerprint": "fp_ollama"} for each in chunks])
