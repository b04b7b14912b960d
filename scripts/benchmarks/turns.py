"""A new thread's cost in time, memory and model calls, beside pi. The model answers at once."""

import itertools
import json
import statistics
import time

import pi
import psutil
from report import Row

from genie_agent.cli.snapshot import pack_flake
from genie_agent.wire import blocking
from support.model import Http, ScriptedModel, replies
from support.site import Site

install = pi.install

ROUNDS = 20
ALIVE = 10
SETTLE_S = 30
QUESTION = "My overlay gives infinite recursion encountered. What is wrong?"
MIB = 1024 * 1024


def pss(process):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return sum(member.memory_full_info().pss for member in family) / MIB


def streamed(request):
    chunk = {"choices": [{"delta": {"content": "Use prev."}, "finish_reason": "stop"}]}
    body = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
    return Http(200, body, {"Content-Type": "text/event-stream"})


class Genie:
    def __init__(self):
        self.model = ScriptedModel()
        self.site = Site(self.model.url)
        self.up = self.site.up()
        self._socket = str(self.site.run_dir / "root.sock")
        self._numbers = itertools.count()

    def submit(self, flake=None):
        thread = f"t{next(self._numbers)}"
        ask = {"thread": thread, "text": QUESTION, "speak_as": f"@{thread}:example.org"}
        blocking.call(self._socket, "ask", ask | {"flake": flake}, key=thread)
        return thread

    def answer(self, thread):
        update = blocking.call(self._socket, "follow", {"thread": thread, "after": 0})
        assert update["posts"][0]["post"]["kind"] == "answer"

    def to_first_request_ms(self, *, spare):
        """From sending the message, through guard-in, to tier 1's request reaching the server."""
        time.sleep(0.2)
        if not spare:  # Another thread has just taken it.
            held = self.model.hold("tier1")
            other = self.submit()
            held.reached.wait()
        arrived = []
        self.model.script("tier1", lambda _: arrived.append(time.perf_counter()) or replies())
        sent = time.perf_counter()
        self.answer(self.submit())
        if not spare:
            held.release.set()
            self.answer(other)
        return (arrived[0] - sent) * 1000

    def calls(self, flake=None):
        self.model.requests.clear()
        self.answer(self.submit(flake))
        return len(self.model.requests)


def measure():
    genie, model = Genie(), ScriptedModel()
    model.defaults["tier1"] = streamed
    home, peers = genie.site.folder / "pi", []
    try:
        genie.answer(genie.submit())
        before = pss(genie.up)
        for _ in range(ALIVE):
            genie.answer(genie.submit())
            peers.append(pi.start_and_ask(home, model.url, QUESTION))
        time.sleep(SETTLE_S)
        memory = (pss(genie.up) - before) / ALIVE, sum(map(pss, peers)) / ALIVE

        warm, cold, theirs = [], [], []
        for _ in range(ROUNDS):
            warm.append(genie.to_first_request_ms(spare=True))
            cold.append(genie.to_first_request_ms(spare=False))
            time.sleep(0.2)
            started = time.perf_counter()
            peer = pi.start_and_ask(home, model.url, QUESTION)
            theirs.append((time.perf_counter() - started) * 1000)
            peer.kill()
            peer.wait()
        warm, cold, theirs = map(statistics.median, (warm, cold, theirs))

        flake = pack_flake(f"{genie.site.flake('a = { }.b;')}#a", None)
        calls = genie.calls(), genie.calls(flake)
        body = genie.model.seen("tier1")[0].body
        body["messages"][1]["content"] = QUESTION
        size = len(json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()) / 1000
        return [
            Row(
                "New thread, to tier 1's first request (pi: to answer)", warm, theirs, "ms", 1 / 10
            ),
            Row("The same, with the spare jail taken", cold, theirs, "ms", 1 / 10),
            Row("PSS for each live thread (pi)", *memory, "MiB", 1 / 8),
            Row("Model calls, plain public question (limit)", calls[0], 3, "calls", 1),
            Row("Model calls, with a flake (limit)", calls[1], 3, "calls", 1),
            Row("First tier-1 request before evidence (limit)", size, 8, "kB", 1),
        ]
    finally:
        for peer in peers:
            peer.kill()
        genie.site.close()
