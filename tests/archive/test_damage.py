"""A broken ledger or a frozen root is reported, and one thread's files break nothing."""

import asyncio
import contextlib
import os
import socket
import sqlite3
import subprocess

import pytest

from genie_agent.config.locate import ConfigError
from genie_agent.wire import blocking, matrix, operator
from genie_agent.wire.envelope import Done
from genie_agent.wire.server import is_own_user, listen
from support.daemons import until
from support.model import calls, replies
from support.room import ROOM
from support.site import STRANGER


def zero_a_page(file):
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'bodies'").fetchone()
    subprocess.run(
        [
            "dd",
            "if=/dev/zero",
            f"of={file}",
            "bs=4096",
            "count=1",
            f"seek={page - 1}",
            "conv=notrunc",
        ],
        check=True,
        capture_output=True,
    )


DAMAGES = {
    "a zeroed page": (zero_a_page, "is damaged"),
    "cut short": (lambda file: os.truncate(file, 8192), "is damaged"),
    "overwritten": (lambda file: file.write_text("no database " * 99), "is damaged"),
    "emptied": (lambda file: os.truncate(file, 0), "has been emptied"),
    "deleted": (lambda file: file.unlink(), "is missing"),
}


@pytest.mark.parametrize("kind", DAMAGES)
async def test_root_does_not_start_over_a_broken_ledger(genie, site, kind):
    damage, cause = DAMAGES[kind]
    await genie.ask()
    await genie.stop()
    damage(site.state / "ledger.sqlite")
    for _ in range(2):
        with pytest.raises(ConfigError, match=f"{cause}.*restore a backup"):
            await genie.start()
    await genie.stop()
    for file in site.state.glob("ledger.*"):  # As the message says.
        file.unlink()
    await genie.start()
    assert (await genie.ask()).kind == "answer"


async def test_status_doctor_and_backup_fail_with_the_cause_and_the_remedy(genie, site):
    await genie.ask()
    await genie.stop()
    zero_a_page(site.state / "ledger.sqlite")
    for command in (["status"], ["doctor"], ["backup", site.folder / "backup"]):
        done = await asyncio.to_thread(site.run, *command)
        assert done.returncode == 1
        assert "is damaged" in done.stdout + done.stderr
        assert "restore a backup" in done.stdout + done.stderr
    assert not (site.folder / "backup").exists()


@pytest.mark.parametrize("kind", ["a zeroed page", "emptied", "deleted"])
async def test_a_running_root_reports_it(genie, site, kind):
    await genie.ask()
    DAMAGES[kind][0](site.state / "ledger.sqlite")
    status = await genie.client.call(operator.ReadStatus(), operator.Status)
    assert not status.healthy
    assert "restore a backup" in status.daemons["root"]


async def test_a_frozen_daemon_is_given_up_and_a_slow_one_is_not(site):
    def call(name):
        path = str(site.folder / name)
        return asyncio.to_thread(blocking.call, path, "read_status", {}, patience_s=0.5)

    async def slowly(_request):
        await asyncio.sleep(2.8)
        return Done()

    with socket.socket(socket.AF_UNIX) as frozen:
        frozen.bind(str(site.folder / "frozen"))
        frozen.listen()
        async with listen(site.folder / "slow", {operator.ReadStatus: slowly}, is_own_user):
            failure, reply = await asyncio.gather(
                call("frozen"), call("slow"), return_exceptions=True
            )
    assert (failure.code, reply) == (blocking.FROZEN, {})


def plant_awkward_files(top):
    top.mkdir(parents=True)
    (top / os.fsdecode(b"\xff\n-wal")).write_text("odd")
    os.mkfifo(top / "pipe")
    (top / "closed").mkdir()
    (top / "closed/file").touch(0)
    (top / "closed").chmod(0)
    at = os.open(top, os.O_RDONLY)
    for _ in range(2100):  # Deeper than Python recurses, and than a path can name.
        os.mkdir("a", dir_fd=at)
        inner = os.open("a", os.O_RDONLY, dir_fd=at)
        os.close(at)
        at = inner
    os.close(at)


async def test_awkward_files_stop_no_backup_collection_or_erasure(genie, site, after):
    for thread in ("forgotten", "collected"):
        await genie.ask("OLD question", thread, flake=f"{site.flake('a = 1;')}#a")
    for tree in list(site.state.glob("worktrees/*/*")):
        plant_awkward_files(tree / "awkward")
    done = await asyncio.to_thread(site.run, "backup", site.folder / "backup")
    assert done.returncode == 0, done.stderr
    assert "erased this thread's text and files" in (await genie.ask("!forget", "forgotten")).body
    await after(97)
    assert not list(site.state.glob("worktrees/*/*"))
    assert b"OLD question" not in site.stored()


async def test_files_that_will_not_go_keep_no_text_and_the_asker_is_told(genie, site, monkeypatch):
    def refuse(*_arguments):
        raise PermissionError(1, "Operation not permitted")

    await genie.ask("OLD question", flake=f"{site.flake('a = 1;')}#a")
    monkeypatch.setattr(genie.parts.trees, "remove", refuse)
    assert "would not go" in (await genie.ask("!forget")).body
    assert b"OLD question" not in site.stored()


@pytest.mark.parametrize("archived", [False, True])
async def test_a_deleted_file_is_in_no_later_post(room, genie, model, site, after, archived):
    flake = '{\n  outputs = _: let hello = 1; in {\n    a = helo;\n    b = "REGRETTED";\n  };\n}'
    first = await room.say(STRANGER, f"Why?\n```nix\n{flake}\n```")
    edit = calls("edit", path="flake.nix", old="helo", new="hello")
    model.script("tier1", edit, replies("Keep REGRETTED.", gaps=["Is REGRETTED needed?"]))
    await room.say(STRANGER, "Fix it, KEPT", first)
    model.script("tier1", calls("eval", attribute="a", trusted=True))
    await room.say(STRANGER, "With builds?", first)
    if archived:
        await after(97)
    await room.send(matrix.RoomDeletion(room=ROOM, target=first))
    await room.say(STRANGER, "Go on", first)
    await until(lambda: not site.files("*.nix") and not site.files("*.gz"))
    assert b"REGRETTED" not in site.stored()
    assert "KEPT" in model.seen("tier1")[-1].text
