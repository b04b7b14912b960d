import os
import subprocess
import sys

SCRIPT = """
import sys, structlog
from genie_agent.core.redactor import Redactor
from genie_agent.daemon.logs import configure_logs
sys.modules["systemd"] = None
configure_logs("root", Redactor(["an-own-credential"]))
structlog.get_logger().warning("failed", cause="an-own-credential\\n<0>forged")
"""


def logged(file, **env):
    with file.open("w") as stream:
        subprocess.run([sys.executable, "-c", SCRIPT], stderr=stream, env=os.environ | env)
    return file.read_text()


def test_without_the_extra_the_journal_still_gets_one_redacted_line_with_a_priority(tmp_path):
    (file := tmp_path / "stream").touch()
    (line,) = logged(file, JOURNAL_STREAM=f"{file.stat().st_dev}:{file.stat().st_ino}").splitlines()
    assert line.startswith("<4>failed cause='[redacted")


def test_a_stream_that_is_not_the_journal_gets_readable_lines(tmp_path):
    assert "Z warning root: failed cause=" in logged(tmp_path / "stream", JOURNAL_STREAM="1:1")
