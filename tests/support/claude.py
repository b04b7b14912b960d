"""The real Claude Code, and a Messages API on loopback whose replies a test writes."""

import contextlib
import itertools
import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.model import Held, Http
from support.site import random_secret

REVIEW = "The first answer holds."
# No pattern matches these, so the redactor cannot hide a leak from a test.
TOKENS = {tier: random_secret(f"claude-{tier}") for tier in ("public", "trusted")}

_PACKAGES = Path(__file__).parents[2] / ".cache/claude/node_modules/@anthropic-ai"
_ids = itertools.count()


def claude_program():
    found = sorted(_PACKAGES.glob("claude-code-linux-*/claude"))
    assert found, "Claude Code is not installed. scripts/test installs it."
    return found[0]


def expert_settings(site, api, tier="public", **changes):
    """The table for `experts.TIER`."""
    token_file = site.secret(f"claude-{tier}", TOKENS[tier])
    return {"token_file": token_file, "claude": claude_program(), "base_url": api.url, **changes}


def writes(text):
    return [{"type": "text", "text": text}]


def uses(tool, /, **arguments):
    return [{"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": tool, "input": arguments}]


def fails(status, message="The mock says no.", headers=None):
    error = {"type": "error", "error": {"type": "api_error", "message": message}}
    return Http(status, json.dumps(error), {"x-should-retry": "false", **(headers or {})})


def out_of_quota(resets_at):
    prefix = "anthropic-ratelimit-unified"
    return fails(429, headers={f"{prefix}-status": "rejected", f"{prefix}-reset": str(resets_at)})


@dataclass
class Request:
    body: dict
    token: str

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def results(self):
        """What each tool call so far gave."""
        contents = [m["content"] for m in self.body["messages"] if isinstance(m["content"], list)]
        blocks = [block for content in contents for block in content]
        return [json.dumps(b["content"]) for b in blocks if b["type"] == "tool_result"]


class MessagesApi:
    """Plays its script, then its default: blocks, an Http, a Held, or a function giving one."""

    def __init__(self):
        self.requests = []
        self.default = writes(REVIEW)
        self._script = deque()
        self._held = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def script(self, *replies):
        self._script.extend(replies)

    def hold(self, reply=None):
        held = Held(reply or self.default)
        self._held.append(held)
        self.script(held)
        return held

    def answer(self, request):
        self.requests.append(request)
        reply = self._script.popleft() if self._script else self.default
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Held):
            reply.reached.set()
            reply.release.wait()
            return reply.reply
        return reply

    def close(self):
        for held in self._held:
            held.release.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        token = f"key {self.headers['X-Api-Key']}" if "X-Api-Key" in self.headers else token
        is_message = self.path.partition("?")[0] == "/v1/messages"
        reply = self.server.api.answer(Request(body, token)) if is_message else fails(404)
        if not isinstance(reply, Http):
            events = [
                f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(body, reply)
            ]
            reply = Http(200, "".join(events), {"Content-Type": "text/event-stream"})
        data = reply.body.encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(data)} | reply.headers
        with contextlib.suppress(OSError):  # The test has killed the caller.
            self.send_response(reply.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _events(request, blocks):
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "content": []}
    yield {
        "type": "message_start",
        "message": {**message, "model": request["model"], "usage": usage},
    }
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}
