"""An OpenAI-compatible server on loopback whose replies a test writes."""

import contextlib
import json
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def says(content, finish_reason="stop", **fields):
    message = {"role": "assistant", "content": content, **fields}
    return {"choices": [{"message": message, "finish_reason": finish_reason}]}


def calls(name, arguments=None, /, **keywords):
    arguments = json.dumps(keywords) if arguments is None else arguments
    call = {"id": "x", "type": "function", "function": {"name": name, "arguments": arguments}}
    return says(None, "tool_calls", tool_calls=[call])


def draft(answer="Add the missing attribute.", **fields):
    return {"answer": answer, "confidence": 0.9, "gaps": [], "escalate_forced": False, **fields}


def replies(answer="Add the missing attribute.", **fields):
    return calls("reply", **draft(answer, **fields))


def verdict(name, **fields):
    return says(json.dumps({"verdict": name, **fields}))


@dataclass
class Http:
    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)


class Held:
    """A reply that waits until the test lets it go."""

    def __init__(self, reply):
        self.reply = reply
        self.reached = threading.Event()
        self.release = threading.Event()


@dataclass
class Request:
    role: str
    body: dict
    headers: dict

    @cached_property
    def text(self):
        return json.dumps(self.body["messages"], ensure_ascii=False)

    @property
    def last(self):
        return self.body["messages"][-1]["content"]


class ScriptedModel:
    """Each role, which is `tier1` or the name of a schema, plays its script, then its default."""

    def __init__(self, port=0):
        self.requests = []
        self.defaults = {
            "tier1": replies(),
            "draft": says(json.dumps(draft())),
            "verdict_in": verdict("allow"),
            "verdict_out": verdict("pass"),
            "verification": verdict("supported"),
            "advice": says("{}"),
            "note": says(json.dumps({"title": "T", "symptom": "S", "cause": "C", "fix": "F"})),
        }
        self._scripts = defaultdict(deque)
        self._held = []
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def script(self, role, *replies):
        self._scripts[role].extend(replies)

    def hold(self, role, reply=None):
        held = Held(reply or self.defaults[role])
        self._held.append(held)
        self.script(role, held)
        return held

    def seen(self, role):
        return [request for request in self.requests if request.role == role]

    @property
    def roles(self):
        return [request.role for request in self.requests]

    def close(self):
        for held in self._held:
            held.release.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, body, headers):
        role = body.get("response_format", {}).get("json_schema", {}).get("name", "tier1")
        request = Request(role, body, headers)
        self.requests.append(request)
        reply = self._scripts[role].popleft() if self._scripts[role] else self.defaults[role]
        if isinstance(reply, Held):
            reply.reached.set()
            reply.release.wait()
            reply = reply.reply
        reply = reply(request) if callable(reply) else reply
        return reply if isinstance(reply, Http) else Http(200, json.dumps(reply))


class _Server(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def finish(self):
        with contextlib.suppress(ConnectionError):
            super().finish()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.model.answer(body, dict(self.headers))
        data = reply.body.encode()
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
