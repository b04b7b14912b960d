import shutil
import subprocess

from support.model import calls
from support.site import eventually


def test_a_backup_taken_in_mid_turn_restores_files_history_and_the_open_question(site, model):
    up = site.up()
    flake = site.flake("a = 1;", {"flake.lock": '{"version":7,"root":"r","nodes":{"r":{}}}'})
    site.run("ask", "FIRST question", "--thread", "t", "--flake", f"{flake}#a")
    held = model.hold("tier1")
    asking = site.start("ask", "SECOND question", "--thread", "t")
    assert held.reached.wait(60)
    backup = site.folder / "backup.tar.gz"
    assert site.run("backup", backup).returncode == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    assert site.run("backup", backup).returncode == 2
    asking.kill()
    up.terminate()
    up.wait()

    shutil.rmtree(site.state)
    site.state.mkdir()
    subprocess.run(["tar", "-xpf", backup, "-C", site.state], check=True)
    model.script("tier1", calls("ls"))
    site.up()
    eventually(lambda: site.run("log", "t").stdout.count("Posted") == 2)
    assert "FIRST question" in model.seen("tier1")[-1].text
    assert "flake.lock\nflake.nix" in model.seen("tier1")[-1].last
