"""A throwaway installation: its folders, its configuration, and the `genie` command."""

import contextlib
import json
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from genie_agent.core import registry
from genie_agent.wire import blocking

OWNER = "@owner:example.org"
FRIEND = "@friend:example.org"
STRANGER = "@stranger:example.org"
GENIE = [sys.executable, "-m", "genie_agent.cli"]


def random_secret(seed, length=36):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


# No pattern matches these two, so only their holder can know them for secrets.
MODEL_KEY = random_secret("model")
GUARD_KEY = random_secret("guard")
GITHUB_TOKEN = "ghp_" + random_secret("github")


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value)


def merged(base, changes):
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return {key: value for key, value in result.items() if value is not None}


def eventually(condition, patience_s=30):
    deadline = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return found


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    command = ["git", "-C", folder, *identity, "-c", "init.defaultBranch=main", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class Site:
    def __init__(self, model_url):
        # pytest's own folders have names too long for a socket's path.
        self.folder = Path(tempfile.mkdtemp(prefix="genie-test-"))
        self.state = self.folder / "state"
        self.run_dir = self.folder / "run"
        self.config = self.folder / "config.toml"
        self.env = {**os.environ, "GENIE_CONFIG": str(self.config)}
        self._processes = []
        self.settings = {}
        self.configure(
            state_dir=self.state,
            runtime_dir=self.run_dir,
            owner_mxid=OWNER,
            trusted_mxids=[FRIEND],
            isolation="required",
            limits={"outage_wait_s": 0},  # Only the tests of outages wait for one.
            model={"base_url": model_url, "id": "mock", "key_file": self.secret("key", MODEL_KEY)},
            # No test may reach the real defaults. The address filter refuses these.
            eval={
                "registry": {name: f"{model_url}/{name}.tar.gz" for name in registry.DEFAULTS},
                "substituters": [],
            },
            guard={"model": {"key_file": self.secret("guard-key", GUARD_KEY)}},
        )

    def secret(self, name, text):
        file = self.folder / name
        file.write_text(text + "\n")
        file.chmod(0o600)
        return file

    def configure(self, **changes):
        self.settings = merged(self.settings, changes)
        self.config.write_text("".join(f"{k} = {toml(v)}\n" for k, v in self.settings.items()))

    def flake(self, outputs, files=None, name="project"):
        folder = self.folder / name
        everything = {"flake.nix": f"{{\n  outputs = {{ self }}: {{\n    {outputs}\n  }};\n}}\n"}
        for path, text in (everything | (files or {})).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder

    def run(self, *arguments, input=""):
        command = [*GENIE, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, input=input, capture_output=True, text=True, timeout=120
        )

    def start(self, *arguments, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [*GENIE, *map(str, arguments)], env=self.env, **streams | options
        )
        self._processes.append(process)
        return process

    def up(self):
        with (self.folder / "log").open("a") as log:
            process = self.start("up", stderr=log)
        eventually(lambda: process.poll() is not None or self._is_healthy())
        assert process.poll() is None, self.log
        return process

    def _is_healthy(self):
        with contextlib.suppress(OSError):
            return blocking.call(str(self.run_dir / "root.sock"), "read_status", {})["healthy"]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def stored(self):
        """Every byte under the state folder."""
        found = []
        for file in self.files():
            with contextlib.suppress(FileNotFoundError):
                found.append(file.read_bytes())
        return b"".join(found)

    def files(self, pattern="*"):
        """Those under the state folder. Root may be removing some meanwhile."""
        paths = (Path(folder, name) for folder, _, names in os.walk(self.state) for name in names)
        return [path for path in paths if path.match(pattern) and not path.is_symlink()]

    def close(self):
        for process in self._processes:
            process.terminate()
            process.communicate(timeout=30)
        shutil.rmtree(self.folder, ignore_errors=True)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
