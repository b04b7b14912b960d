"""A stranger's whole answer with the embedded model, guards included, split by stage."""

import contextlib
import subprocess
import sys
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from report import Row

from support.site import Site, json_lines

EXAMPLE = Path(__file__).parents[1] / "example"
STAGES = ("guard on the question", "evaluation and repair", "answer, and guard on it")


def install():
    subprocess.run([sys.executable, "-m", "genie_agent.llm.embedded", "fetch"], check=True)


def seconds_by_stage(site, thread, question, flake):
    who = ("--thread", thread, "--as", f"@{thread}:example.org")
    words = ("ask", question, "--flake", f"path:{flake}", *who)
    assert site.start(*words).wait() == 0
    events = json_lines(site.run("log", thread, "--json").stdout)

    def last(kind, **facts):
        found = [e for e in events if e["event"] == kind and facts.items() <= e["facts"].items()]
        return datetime.fromisoformat(found[-1]["at"]).timestamp()

    ends = last("MessageAdmitted"), last("StepTaken", by_root=True), last("Posted")
    return [end - start for start, end in pairwise((last("MessageReceived"), *ends))]


def measure():
    with contextlib.closing(Site("http://127.0.0.1:9")) as site:
        site.configure(model=None, guard=None)
        site.up()
        # The model reads its instructions once. No later text is the same, or it would be cached.
        typo = site.flake("packages.x86_64-linux.default = { hello = 1; }.helo;", name="first")
        seconds_by_stage(site, "first", "What is wrong here?", typo)
        thrown = site.flake('packages.x86_64-linux.default = throw "needs a licence file";')
        cases = {
            "rules": ("Why does my flake fail to evaluate?", EXAMPLE),
            "model": ("nix build stops with an error since yesterday. Any idea?", thrown),
        }
        for name, case in cases.items():
            stages = seconds_by_stage(site, name, *case)
            yield Row(f"An answer by the {name}", sum(stages), None, "s")
            for stage, seconds in zip(STAGES, stages, strict=True):
                yield Row(f"Of that, the {stage}", seconds, None, "s")
