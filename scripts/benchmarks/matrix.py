"""Genie beside nanobot, through one Synapse, against a model that answers at once."""

import itertools
import statistics
import time
from collections import defaultdict

import nanobot
import samples
from installation import ANSWER, Genie
from processes import cpu_ms, family, pss_mib
from report import Row
from room import Room

install = nanobot.install

ROUNDS = 7
# Each round opens some threads, and follows up in the last.
NEW_THREADS = 4
FOLLOW_UPS = 10
SETTLE_S = 0.3
IDLE_S = 5
DAEMONS = ("root", "matrix", "guard")


class Bot:
    def __init__(self, room, process, daemons=None):
        self._room, self._process, self._daemons = room, process, daemons or {}
        self._questions = itertools.cycle(samples.questions())
        # Milliseconds for an answer, by the kind of thread and by whose they are.
        self._samples = defaultdict(list)

    def ask(self, thread=None):
        return self._room.ask(next(self._questions), thread, until=ANSWER[:20])

    def round(self):
        start = self._cpu_ms()
        threads = [self.ask() for _ in range(NEW_THREADS)]
        opened = self._cpu_ms()
        for _ in range(FOLLOW_UPS):
            self.ask(threads[-1])
        for whose, end in self._cpu_ms().items():
            self._samples["new", whose].append((opened[whose] - start[whose]) / NEW_THREADS)
            self._samples["open", whose].append((end - opened[whose]) / FOLLOW_UPS)

    def median_ms(self, thread, whose="all"):
        return statistics.median(self._samples[thread, whose])

    def _cpu_ms(self):
        time.sleep(SETTLE_S)
        groups = self._daemons | {"all": family(self._process)}
        return {whose: cpu_ms(processes) for whose, processes in groups.items()}


def compare(label, every_feature):
    with (
        Genie(every_feature=every_feature) as genie,
        Room(genie.synapse) as other_room,
        nanobot.running(other_room, ANSWER) as peer,
    ):
        daemons = {name: genie.daemons(name) for name in DAEMONS}
        bots = Bot(genie.room, genie.up, daemons), Bot(other_room, peer)
        time.sleep(IDLE_S)
        for bot in bots:  # So that whatever is loaded on first use counts as memory, not as CPU.
            bot.ask(bot.ask())
        time.sleep(IDLE_S)
        idle = pss_mib(genie.daemons(*DAEMONS)), pss_mib([peer])
        dispatchers = genie.daemons("dispatcher")
        each_dispatcher = dispatchers and pss_mib(dispatchers) / len(dispatchers)
        for _ in range(ROUNDS):
            for bot in bots:
                bot.round()
    opened, new = ([bot.median_ms(thread) for bot in bots] for thread in ("open", "new"))
    yield Row(f"{label}: CPU for an answer in an open thread", *opened, "ms", 1)
    for name in DAEMONS if every_feature else ():
        yield Row(f"Of that, {name}", bots[0].median_ms("open", name), None, "ms")
    yield Row(f"{label}: CPU for an answer in a new thread", *new, "ms")
    yield Row(f"{label}: idle PSS of root, guard and matrix", *idle, "MiB", 3 / 4)
    if dispatchers:
        yield Row(f"{label}: idle PSS of each dispatcher", each_dispatcher, None, "MiB")


def measure():
    yield from compare("Defaults", every_feature=False)
    yield from compare("Every feature", every_feature=True)
