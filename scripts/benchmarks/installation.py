"""A running Genie. Synapse, Nix and Claude Code are real; the services behind them are mocks."""

import contextlib
import itertools
import socket
import subprocess
import sys
from pathlib import Path

import processes
import psutil
from room import Room

from genie_agent.wire import blocking
from support.claude import MessagesApi, expert_settings
from support.github import GitHub
from support.model import ScriptedModel, replies, says
from support.site import Site
from support.synapse import Synapse

GENIE = Path(sys.executable).with_name("genie")
QUESTION = "My overlay gives infinite recursion encountered. What is wrong?"
ANSWER = "Add the missing attribute to `packages`, then **rebuild**."
# A benchmark asks more than any person would.
_PLENTY = 100_000


class Genie(contextlib.ExitStack):
    """Without `every_feature` it has Matrix, and otherwise the defaults."""

    def __init__(self, *, every_feature=True, **settings):
        super().__init__()
        self._numbers = itertools.count()
        self.model = self.own(ScriptedModel())
        self.model.defaults |= {"tier1": replies(ANSWER), "doubt": says('{"question": null}')}
        self.site = self.own(Site(self.model.url))
        self.synapse = self.own(Synapse())
        self.room = self.enter_context(Room(self.synapse))
        matrix = {
            "homeserver": self.room.homeserver,
            "user_id": self.room.bot.id,
            "token_file": self.site.secret("matrix-token", self.room.bot.token),
            "rooms": [self.room.id],
            "admission": "public",
            "pause_s": 0,
        }
        self.site.configure(matrix=matrix, limits={"public_questions": _PLENTY})
        if every_feature:
            self._switch_everything_on()
        self.site.configure(**settings)

    def __enter__(self):
        self.up = psutil.Process(self.site.up().pid)
        return self

    @property
    def processes(self):
        return processes.family(self.up)

    def daemons(self, *names):
        wanted = {f"genie_agent.{name}" for name in names}
        return [each for each in self.up.children() if wanted.intersection(each.cmdline())]

    def new_thread(self):
        return f"t{next(self._numbers)}"

    def submit(self, text=QUESTION, thread=None, flake=None):
        """A stranger's question, on the operator's socket. Returns what `answer` takes."""
        thread = thread or self.new_thread()
        ask = {"thread": thread, "text": text, "speak_as": f"@{thread}:example.org", "flake": flake}
        return {"thread": thread, "after": self.call("ask", ask)["position"]}

    def answer(self, submitted):
        while True:
            update = self.call("follow", submitted)
            for numbered in update["posts"]:
                if numbered["post"]["kind"] == "answer":
                    return numbered["post"]
            assert update["in_flight"], update
            submitted = submitted | {"after": update["posts"][-1]["position"]}

    def ask(self, *question, **options):
        return self.answer(self.submit(*question, **options))

    def command(self, *words, input=b"", status=0):
        done = subprocess.run(
            [GENIE, *map(str, words)], env=self.site.env, input=input, capture_output=True
        )
        assert done.returncode == status, (words, done.stdout[-2000:], done.stderr[-2000:])
        return done.stdout.decode()

    def call(self, kind, body):
        key = f"key{next(self._numbers)}"
        return blocking.call(str(self.site.run_dir / "root.sock"), kind, body, key=key)

    def own(self, thing):
        return self.enter_context(contextlib.closing(thing))

    def _switch_everything_on(self):
        site = self.site
        self.github = self.own(GitHub(site.folder / "github"))
        self.claude = self.own(MessagesApi())
        bank = site.flake("", {"own.md": "# Our cache\n\nAsk the owner for its key.\n"}, "bank")
        with socket.create_server(("127.0.0.1", 0)) as unused:
            metrics_port = unused.getsockname()[1]
        tiers = ("public", "trusted")
        site.configure(
            **self.github.settings(site, daily_quota=_PLENTY),
            web={"search_url": self.github.url},
            experts={"daily_cap_per_public_asker": _PLENTY}
            | {tier: expert_settings(site, self.claude, tier, daily_cap=_PLENTY) for tier in tiers},
            budget={"public": "open", "trusted": "open"},
            notes={"own": {"folder": bank, "scope": "public"}},
            doubter={"enabled": True},
            governor={"after_incidents": True},
            schedules={"digest": {"cron": "0 0 29 2 *", "run": "digest"}},
            metrics={"port": metrics_port},
        )
