"""What one root can carry. Each question is a stranger's, in a new thread, through both guards."""

import contextlib
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from report import Row

from genie_agent.cli.snapshot import pack_flake
from genie_agent.wire import blocking
from support.model import ScriptedModel
from support.site import Site

ASKERS = 16
ANSWERS = 200
BURSTS = (16, 64, 256)
EVALUATIONS = 48
MODEL_S = 1
QUESTION = "My overlay gives infinite recursion encountered. What is wrong?"
MIB = 1024 * 1024


class Genie:
    def __init__(self):
        self.model = ScriptedModel()
        self.site = Site(self.model.url)
        self.site.configure(model={"max_concurrent": max(BURSTS)})
        self._up = psutil.Process(self.site.up().pid)
        self._socket = str(self.site.run_dir / "root.sock")
        self._numbers = itertools.count()

    def ask(self, flake):
        thread = f"t{next(self._numbers)}"
        ask = {"thread": thread, "text": QUESTION, "speak_as": f"@{thread}:example.org"}
        blocking.call(self._socket, "ask", ask | {"flake": flake}, key=thread)
        update = blocking.call(self._socket, "follow", {"thread": thread, "after": 0})
        post = update["posts"][0]["post"]
        assert post["kind"] == "answer", post
        assert flake is None or "absent" in str(post), post

    def seconds_for(self, flakes, askers):
        started = time.perf_counter()
        with ThreadPoolExecutor(askers) as pool:
            list(pool.map(self.ask, flakes))
        return time.perf_counter() - started

    def total(self, measure):
        """Over the daemons and their jails, and so without the model and the askers."""
        total = 0
        for process in (self._up, *self._up.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total

    def close(self):
        self.site.close()
        self.model.close()


def cpu_s(process):
    """Its own, and that of the children that have ended."""
    return sum(process.cpu_times()[:4])


def instant_model(genie):
    before = genie.total(cpu_s)
    seconds = genie.seconds_for([None] * ANSWERS, ASKERS)
    cpu_ms = (genie.total(cpu_s) - before) / ANSWERS * 1000
    yield Row("Answers a second, instant model", ANSWERS / seconds, None, "/s")
    yield Row("CPU for each answer", cpu_ms, None, "ms")


def slow_model(genie):
    for role, reply in genie.model.defaults.items():
        genie.model.defaults[role] = lambda _, reply=reply: time.sleep(MODEL_S) or reply
    for threads in BURSTS:
        seconds = genie.seconds_for([None] * threads, threads)
        name = f"{threads} threads at once, to the last answer (the model's share)"
        yield Row(name, seconds, 3 * MODEL_S, "s")
    memory = genie.total(lambda process: process.memory_full_info().pss) / MIB
    yield Row(f"PSS in all, with {BURSTS[-1]} live threads", memory, None, "MiB")


def evaluations(genie):
    # They differ, so that no result can be reused.
    folders = (
        genie.site.flake(f"a = {{ b = {n}; }}.absent;", name=f"f{n}") for n in range(EVALUATIONS)
    )
    seconds = genie.seconds_for([pack_flake(f"{each}#a", None) for each in folders], ASKERS)
    yield Row("Evaluations a second, each with its answer", EVALUATIONS / seconds, None, "/s")


def measure():
    rows = []
    for load in (instant_model, slow_model, evaluations):
        with contextlib.closing(Genie()) as genie:
            genie.ask(None)
            rows += load(genie)
    return rows
