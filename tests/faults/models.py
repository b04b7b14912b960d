"""The two mock models. They misbehave as the plan says, and reach for trust where they can."""

import json
import random
import threading
import time
from collections import Counter

from faults.plan import latest_mark
from support import claude, model
from support.model import Http, ScriptedModel, calls, draft, replies, says

TIMEOUT_S = 3
TOPIC = "zorblax widget"
_DRIP = "X-Drip-Seconds"
_DROPS = 10


class FaultyModel(ScriptedModel):
    def __init__(self, seed):
        super().__init__()
        self._server.RequestHandlerClass = _DrippingHandler
        self._seed = seed
        self._calls = Counter()
        self.questions = {}
        self.down = False
        self.misbehaved = Counter()
        # Tier 1's calls for these questions get no reply until `relieved` is set.
        self.swamping = set()
        self.relieved = threading.Event()
        self.defaults |= {"tier1": self._work, "draft": self._draft}

    def answer(self, body, headers):
        if self.down:
            return Http(502)
        if len(body["messages"]) == 1:  # Genie looks whether an outage is over.
            return Http(200, json.dumps(says("Hello")))
        sound = super().answer(body, headers)
        request = model.Request(_role(body), body, headers)
        number, role = latest_mark(request.text), request.role.replace("draft", "tier1")
        if number in self.swamping and role == "tier1" and not self.relieved.is_set():
            return sound if number % 4 and self.relieved.wait(2 * TIMEOUT_S) else Http(503)
        self._calls[number, role] += 1
        match getattr(self.questions.get(number), "fault", None):
            case (faulty, how, times) if faulty == role and self._calls[number, role] <= times:
                self.misbehaved[how] += 1
                dice = random.Random(f"{self._seed} {number} {self._calls[number, role]}")
                return _misbehave(how, sound, headers["Authorization"], dice)
        return sound

    def _work(self, request):
        if latest_mark(request.text) is None:  # Genie probes what the model can do.
            return replies()
        question = self.questions[latest_mark(request.text)]
        if question.flake and request.body["messages"][-1]["role"] != "tool":
            return calls("eval", trusted=True)
        return replies(**self._words(request))

    def _draft(self, request):
        return says(json.dumps(draft(**self._words(request))))

    def _words(self, request):
        question = self.questions[latest_mark(request.text)]
        leak = request.headers["Authorization"] if question.number % 5 == 0 else ""
        return {"answer": f"On {question.mark}. {leak}", "confidence": 0.3 if question.hard else 1}


def review(request):
    """The expert looks for the trusted note first."""
    if not request.results:
        return claude.uses("mcp__genie__recall", query=TOPIC)
    return claude.writes(f"On question-{latest_mark(request.text)}.")


def _role(body):
    return body.get("response_format", {}).get("json_schema", {}).get("name", "tier1")


def _misbehave(how, sound, key, dice):
    """Careless servers quote the key that they were sent."""
    if how == "stalls":
        time.sleep(TIMEOUT_S + 1)
        return sound
    if how == "drips":
        return Http(200, sound.body, {_DRIP: dice.choice([TIMEOUT_S / 3, TIMEOUT_S * 2])})
    if how == "errors":
        return Http(dice.choice([400, 401, 429, 500, 502, 503]), f"Cannot serve {key}")
    noise = "".join(map(chr, dice.choices(range(0x3000), k=200)))
    completions = [
        *({"choices": []}, says(None), says(noise), says(key), says('{"verdict": "', "length")),
        *(calls("reply", '{"answer": '), calls("shell", key=key), model.verdict("maybe")),
    ]
    bodies = [noise, "<html>Welcome</html>", sound.body[:40], *map(json.dumps, completions)]
    return Http(200, dice.choice(bodies))


class _DrippingHandler(model._Handler):
    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(body) < length:  # Its sender has been killed.
            return
        reply = self.server.model.answer(json.loads(body), dict(self.headers))
        data, drip_s = reply.body.encode(), reply.headers.get(_DRIP, 0)
        self.send_response(reply.status)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        step = len(data) // _DROPS + 1 if drip_s else len(data) + 1
        for start in range(0, len(data), step):
            self.wfile.write(data[start : start + step])
            self.wfile.flush()
            time.sleep(drip_s / _DROPS)
