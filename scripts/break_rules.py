"""Breaks each rule of docs/security.md on purpose, in a copy, and checks that a test then fails.

Run it with the project's Python: .venv/bin/python scripts/break_rules.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TOP = Path(__file__).parents[1]

# The rule, the file, the code, what replaces it, and the tests that must notice.
BREAKS = [
    (
        1,
        "root/ledger/store.py",
        "self._redactor.redact_json(body or {})",
        "body or {}",
        "rules/test_1_credentials.py",
    ),
    (
        1,
        "config/models.py",
        '("key_file", "standby", ',
        '("standby", ',
        "rules/test_1_credentials.py",
    ),
    (
        10,
        "sandbox/jail.py",
        "if self._has_proc else",
        "if True else",
        "evaluation/test_host_files.py",
    ),
    (
        2,
        "core/thread.py",
        "if self.trusted and lowest(tier) == PUBLIC:",
        "if False:",
        "rules/test_2_trust.py",
    ),
    (
        2,
        "root/ledger/history.py",
        "self.thread.fell_at or 0, self.turn",
        "0, self.turn",
        "rules/test_2_trust.py",
    ),
    (
        2,
        "root/listeners.py",
        "events.ThreadFell, events.TextWithdrawn",
        "events.TextWithdrawn,",
        "rules/test_2_trust.py",
    ),
    (
        3,
        "core/rules.py",
        "or evaluation.tier == TRUSTED:",
        "or True:",
        "evaluation/test_trust_clamp.py",
    ),
    (3, "core/thread.py", " and self.fell_at is None else PUBLIC", " else PUBLIC", "experts"),
    (4, "wire/server.py", "if not admits(uid):", "if False:", "wire/test_connection.py"),
    (4, "wire/envelope.py", 'extra="forbid"', 'extra="ignore"', "rules/test_4_identity.py"),
    (
        5,
        "root/intake/screening.py",
        "message.event.console and history.thread.console",
        "True",
        "rules/test_5_guards.py",
    ),
    (5, "core/rules.py", 'post.verdict == "pass" or exempt', "True", "rules/test_5_guards.py"),
    (5, "root/experts/package.py", "isinstance(verdict, Allow)", "True", "experts"),
    (6, "guard/judge.py", "if reply.cut_off:", "if False:", "rules/test_5_guards.py"),
    (
        7,
        "root/turn/queue.py",
        "sorted(views.pending_by_thread(),",
        "sorted((),",
        "rules/test_7_durability.py",
    ),
    (
        7,
        "root/intake/admission.py",
        'channel}")\n        return self.ledger.views.position_of(message.key)',
        'channel}")\n        return None',
        "rules/test_7_durability.py",
    ),
    (
        8,
        "root/ledger/store.py",
        "WHERE thread = ? AND",
        "WHERE ? IS NOT NULL AND",
        "rules/test_8_threads_apart.py",
    ),
    (
        8,
        "root/worktrees/browse.py",
        "not real.is_relative_to(top.resolve()) or ",
        "",
        "root/test_file_tools.py",
    ),
    (
        9,
        "core/budget.py",
        "if getattr(forecast.left, what) >=",
        "if 1e9 >=",
        "rules/test_9_bounds.py",
    ),
    (9, "core/rules.py", "if message.size.left >= 0:", "if True:", "rules/test_9_bounds.py"),
    (10, "sandbox/host.py", '"--unshare-all", ', '"--unshare-pid", ', "rules/test_4_identity.py"),
    (
        10,
        "root/evaluation/isolation.py",
        'config.isolation == "required"',
        "False",
        "rules/test_10_jails.py",
    ),
    (11, "readers/runner.py", "timeout=bounds.seconds", "timeout=None", "readers/test_runner.py"),
    (
        12,
        "root/evaluation/remarks.py",
        "if tree.redacted:",
        "if False:",
        "evaluation/test_redacted_code.py",
    ),
]


def is_noticed(file, code, broken, tests):
    with tempfile.TemporaryDirectory() as copy:
        source = Path(shutil.copytree(TOP / "src/genie_agent", Path(copy, "genie_agent")), file)
        if code not in source.read_text():
            sys.exit(f"{file} no longer has {code!r}. Update this script.")
        source.write_text(source.read_text().replace(code, broken, 1))
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "--exitfirst",
            "--timeout=20",
            TOP / "tests" / tests,
        ]
        env = os.environ | {"PYTHONPATH": copy}
        return subprocess.run(pytest, env=env, capture_output=True).returncode == 1


if __name__ == "__main__":
    # A test that fails anyway would notice everything.
    unbroken = {TOP / "tests" / tests for *_, tests in BREAKS}
    subprocess.run([sys.executable, "-m", "pytest", "--quiet", "-nauto", *unbroken], check=True)
    missed = 0
    for rule, file, *change in BREAKS:
        noticed = is_noticed(file, *change)
        missed += not noticed
        print(
            f"rule {rule:<2} {'noticed' if noticed else 'MISSED '} {file}: {change[0]!r}",
            flush=True,
        )
    sys.exit(missed > 0)
