"""The whole time of a control, or of a question that takes one tool, in terminal and Matrix."""

import itertools
import json
import statistics
from functools import partial

import samples
from installation import ANSWER, QUESTION, Genie
from report import Timings, elapsed_ms, median_ms

from genie_agent.root.tools.toolbox import FAILURES, TOOLS
from support.claude import REVIEW
from support.github import Reply
from support.model import calls

ROUNDS = 3
# Each control, with words from its reply. A stranger asks here, who cannot use `!trust`.
CONTROLS = {
    "!help": "I am Genie",
    "!stop": "not working on anything",
    "!human": "called my owner",
    "!deeper": REVIEW,
    "!approve": "approv",
    "!deny": "Denied",
    "!done": "Closed as solved",
    "!forget": "I have erased",
}
_numbers = itertools.count()


class Terminal:
    def __init__(self, genie):
        self._genie, self._thread = genie, genie.new_thread()

    def say(self, text, until):
        words = ("ask", "-", "--thread", self._thread, "--as", f"@{self._thread}:example.org")
        assert until in (printed := self._genie.command(*words, input=text.encode())), printed


class Matrix:
    def __init__(self, genie):
        self._room, self._thread = genie.room, None

    def say(self, text, until):
        event = self._room.ask(text, self._thread, until)
        self._thread = self._thread or event


def serve(github, size, files):
    """Puts up a repository, a page, an issue and search results. Returns the tools' arguments."""
    name, length = f"o/{size}", 1_000_000 if size == "large" else 2000
    github.add_repository(name, files)
    page = Reply(200, samples.page(length).encode(), {"Content-Type": "text/html"})
    github.pages[f"/{size}.html"] = page
    results = [{"title": "T", "url": "https://example.org", "content": samples.prose(200)}]
    github.pages["/search"] = Reply(200, json.dumps({"results": results * 30}).encode())
    comments = [{"body": samples.prose(1000), "user": None, "created_at": ""}] * (length // 4000)
    issue = {"number": 1, "title": "T", "body": samples.prose(2000), "state": "open", "labels": []}
    issue |= {"user": None, "repository_url": f"{github.api_url}/repos/{name}"}
    github.serve(f"/repos/{name}/issues/1", issue | {"comments": len(comments)})
    github.serve(f"/repos/{name}/issues/1/comments", comments)
    text = samples.prose(length // 200)
    part = {"skill": "reader", "task": "Read them.", "why": "They are many."}
    parts = [part | {"name": path, "task": path, "files": [path]} for path in ("flake.nix", ".")]
    # Those that vary do so that no result can be reused.
    return {
        "reply": None,
        "clone": lambda n: {"url": f"{github.url}/{name}"},
        "eval": lambda n: {"attribute": "nixosConfigurations.x", "apply": f"_: {n}"},
        "options": lambda n: {"option": f"port{n}"},
        "ls": lambda n: {},
        "find": lambda n: {"pattern": "*.nix"},
        "grep": lambda n: {"pattern": r"absent\W"},
        "read": lambda n: {"path": "text.txt"},
        "git": lambda n: {"command": "grep", "pattern": "absent"},
        "write": lambda n: {"path": "new.txt", "text": f"{n} {text}"},
        "edit": lambda n: {"path": "flake.nix", "old": ".absent", "new": f".absent + {n}"},
        "recall": lambda n: {"query": text},
        "web_fetch": lambda n: {"url": f"{github.url}/{size}.html?{n}"},
        "web_search": lambda n: {"query": f"nix {n}"},
        "gh_read": lambda n: {"ref": f"{name}#1"},
        "room_context": lambda n: {},
        "split": lambda n: {"parts": parts, "main": "."},
        "propose": lambda n: {"kind": "gist", "title": "Notes", "text": f"{n} {text}"},
        "escalate": lambda n: {},
    }


def use(genie, channel, tool, arguments):
    genie.model.requests.clear()
    if arguments:
        genie.model.script("tier1", calls(tool, **arguments(next(_numbers))))
    channel.say(QUESTION, until=REVIEW if tool == "escalate" else ANSWER[:20])
    result = genie.model.seen("tier1")[-1].last
    assert not result.partition("\n")[2].startswith(FAILURES), result
    if tool == "propose":
        assert "approval" in result, result


def timings(genie, open_channel, size, tools):
    def opened():
        channel = open_channel(genie)
        channel.say(f"Why does {genie.github.url}/o/{size}#a fail?", until="absent")
        return channel

    text = samples.prose(60_000) if size == "large" else QUESTION
    times = {
        "A new thread": median_ms(lambda: open_channel(genie).say(text, ANSWER[:20]), ROUNDS),
        "A new thread about a repository": median_ms(opened, ROUNDS),
    }
    for tool, arguments in tools.items():
        if tool == "room_context" and open_channel is Terminal:
            continue
        # A thread has one request for approval at a time.
        threads = [opened() for _ in range(ROUNDS)] if tool == "propose" else [opened()] * ROUNDS
        rounds = (elapsed_ms(partial(use, genie, each, tool, arguments)) for each in threads)
        times[f"`{tool}`"] = statistics.median(rounds)

    def control_ms(control):
        channel = opened()
        if control in ("!approve", "!deny"):
            use(genie, channel, "propose", tools["propose"])
        return elapsed_ms(partial(channel.say, control, CONTROLS[control]))

    for control in CONTROLS:
        times[f"`{control}`"] = statistics.median(control_ms(control) for _ in range(ROUNDS))
    return times


def measure():
    columns = {}
    with Genie() as genie:
        for size, files in (("small", samples.small_flake()), ("large", samples.large_flake())):
            tools = serve(genie.github, size, files)
            assert tools.keys() == TOOLS.keys()
            for channel in (Terminal, Matrix):
                columns[f"{channel.__name__}, {size}"] = timings(genie, channel, size, tools)
    for name in columns["Matrix, small"]:
        yield Timings(
            "Question", name, {column: times.get(name) for column, times in columns.items()}
        )
