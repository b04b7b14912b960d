import shutil

from genie_agent.sandbox import capture
from genie_agent.sandbox.host import probe
from genie_agent.sandbox.jail import Limits
from genie_agent.sandbox.system import PYTHON

LIMITS = Limits(memory=256 << 20, disk=1 << 20, processes=32)


async def run(code):
    sandbox = await probe()
    assert sandbox.problem is None
    with sandbox.jail(LIMITS) as jail:
        return await capture.run(jail, [jail.program(PYTHON), "-c", code], {}, timeout_s=30)


async def test_no_new_user_namespace_can_be_made():
    code = "import ctypes; print(ctypes.CDLL(None).unshare(0x10000000))"
    assert (await run(code)).stdout == "-1\n"


async def test_the_disk_is_limited():
    code = "for n in range(9): open(f'/tmp/{n}', 'wb', 0).write(bytes(500_000))"
    assert "No space left" in (await run(code)).stderr


async def test_long_output_keeps_both_ends():
    finished = await run("print('start' + 'x' * 5_000_000 + 'end')")
    assert (finished.stdout[:5], finished.stdout[-4:]) == ("start", "end\n")
    assert len(finished.stdout) < 600_000


async def test_endless_output_is_stopped(monkeypatch):
    monkeypatch.setattr(capture, "OUTPUT_MAX", 1_000_000)
    finished = await run("while True: print('x' * 9999)")
    assert (finished.exit, finished.timed_out) == (137, False)


async def test_a_missing_bubblewrap_is_named(monkeypatch, tmp_path):
    (tmp_path / "prlimit").symlink_to(shutil.which("prlimit"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install bubblewrap" in (await probe()).problem
