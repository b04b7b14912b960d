"""Nothing that a daemon starts outlives it, at whatever moment it is killed."""

import contextlib
import os
import secrets
import subprocess
import sys
import time

import psutil
import pytest

# Forks one daemon for each delay. Each starts a program, and is killed that long afterwards.
DAEMONS = """
import asyncio, dataclasses, fcntl, os, sys, time
from genie_agent.sandbox.jail import Limits
from genie_agent.sandbox.host import probe
from genie_agent.sandbox.system import PYTHON

kind, code, mark, *delays = sys.argv[1:]
sandbox = asyncio.run(probe())
assert sandbox.jailed
if kind == "unjailed":
    sandbox = dataclasses.replace(sandbox, problem="none is wanted")
passed = []
if kind == "held":  # A full pipe holds bubblewrap just before it lets its child go on.
    passed = os.pipe()
    os.write(passed[1], bytes(fcntl.fcntl(passed[1], fcntl.F_GETPIPE_SZ)))
    sandbox = dataclasses.replace(sandbox, _bwrap=(*sandbox._bwrap, "--info-fd", str(passed[1])))

async def daemon(delay):
    with sandbox.jail(Limits(256 << 20, 1 << 20, 1 if kind == "alone" else 32)) as jail:
        command = [jail.program(PYTHON), "-I", "-S", "-c", code, mark]
        process = await jail.spawn(command, {}, stdout=-1, stderr=-3, pass_fds=passed)
        if delay == "ready":
            assert await process.stdout.readline()
        else:
            time.sleep(float(delay))
        os.kill(os.getpid(), 9)

for delay in delays:
    if os.fork() == 0:
        asyncio.run(daemon(delay))
    assert os.wait()[1] == 9
"""


def survivors(tmp_path, kind, code, delays):
    mark = secrets.token_hex(8)
    command = [sys.executable, "-c", DAEMONS, kind, code, mark, *map(str, delays)]
    subprocess.run(command, check=True, env={"TMPDIR": tmp_path, "PATH": os.environ["PATH"]})

    def marked():
        return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]

    deadline = time.monotonic() + 5
    while (left := marked()) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in left:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    return [process.info["cmdline"][0] for process in left]


@pytest.mark.parametrize("kind", ["alone", "jailed"])
def test_a_jail_that_is_still_starting_ends_with_its_daemon(tmp_path, kind):
    delays = [step / 1500 for step in range(16)]
    assert survivors(tmp_path, kind, "import time; time.sleep(60)", delays) == []


def test_a_jail_that_waits_for_bubblewraps_word_ends_with_its_daemon(tmp_path):
    assert survivors(tmp_path, "held", "", [0.2]) == []


def test_without_a_jail_the_programs_children_end_too(tmp_path):
    code = "import os, time; os.fork() or print(flush=True); time.sleep(60)"
    assert survivors(tmp_path, "unjailed", code, [0, "ready"]) == []


def test_a_jail_cannot_stay_by_stopping_its_process_group(tmp_path):
    code = "import os, time; os.kill(0, 19); print(flush=True); time.sleep(60)"
    assert survivors(tmp_path, "alone", code, ["ready"]) == []
