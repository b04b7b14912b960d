"""Against a folder that imitates cgroup v2, since few hosts can delegate memory to a test."""

import os
from dataclasses import replace

import pytest

from genie_agent.sandbox import capture, cgroup
from genie_agent.sandbox.host import probe
from genie_agent.sandbox.jail import Limits
from genie_agent.sandbox.system import PYTHON


def imitation(folder, controllers="cpu memory pids", others=""):
    (folder / "cgroup.controllers").write_text(controllers)
    (folder / "cgroup.procs").write_text(f"{os.getpid()}\n{others}")
    return folder


@pytest.mark.parametrize("unfit", [{"controllers": "pids"}, {"others": "1\n"}])
def test_a_cgroup_that_is_shared_or_lacks_memory_is_left_alone(tmp_path, unfit):
    assert cgroup.claim(imitation(tmp_path, **unfit)) is None
    assert not (tmp_path / "daemon").exists()


async def test_a_jail_joins_its_own_cgroup_and_learns_of_a_kill(tmp_path):
    sandbox = replace(await probe(), delegation=cgroup.claim(imitation(tmp_path)))
    with sandbox.jail(Limits(memory=1 << 20, disk=1 << 20, processes=32)) as jail:
        (child,) = tmp_path.glob("jail-*")
        (child / "memory.events").write_text("oom 1\noom_kill 1\n")
        finished = await capture.run(
            jail, [jail.program(PYTHON), "-c", "print(1)"], {}, timeout_s=30
        )
    assert (finished.stdout, finished.out_of_memory) == ("1\n", True)
    written = [(child / name).read_text() for name in ("memory.max", "pids.max", "cgroup.procs")]
    assert written == ["1048576", "32", "0\n"]
