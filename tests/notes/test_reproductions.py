"""The real Nix shows each error, the error recalls its note, and the note's fix works."""

import os
import platform
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

CASES = tomllib.loads((Path(__file__).parent / "reproductions.toml").read_text())
SYSTEM = f"{platform.machine()}-linux"
DRV = f"""(name: script: derivation {{
  inherit name; system = "{SYSTEM}"; builder = "/bin/sh"; args = [ "-c" script ];
  PATH = "{os.environ["PATH"]}";
}})"""


class Workshop:
    """A project folder with a home and a store of its own, and no network."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "project"
        self.folder.mkdir()
        (root / "registry.json").write_text('{"version": 2, "flakes": []}')
        (root / ".gitconfig").write_text(
            '[user]\nname = test\nemail = test@example.org\n[protocol "file"]\nallow = always\n'
        )
        settings = {
            "experimental-features": "nix-command flakes",
            "flake-registry": root / "registry.json",
            "substituters": "",
            "sandbox": "false",
            "build-users-group": "",
            "gc-reserved-space": 0,
            "fsync-metadata": "false",
        }
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            "NIX_CONF_DIR": str(root),
            "NIX_CONFIG": "\n".join(f"{name} = {value}" for name, value in settings.items()),
            "NIX_STORE_DIR": f"{root}/nix/store",
            "NIX_STATE_DIR": f"{root}/nix/var",
            "NIX_LOG_DIR": f"{root}/nix/log",
            "OTHER_STORE": f"local?root={root}/other",
        }

    def attempt(self, case):
        files = dict(case.get("files", {}))
        if "outputs" in case:
            files.setdefault("flake.nix", f"{{ outputs = _: {case['outputs']}; }}")
        command = case.get("run", "nix eval --offline .#a")
        if "expr" in case:
            files["main.nix"] = case["expr"]
            command = "nix eval --offline --file main.nix"
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(self.expand(text))
        return subprocess.run(
            ["sh", "-c", self.expand(command)],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def expand(self, text):
        text = re.sub(r"\bdrv\b", DRV, text)
        return text.replace("SYSTEM", SYSTEM).replace("FOLDER", str(self.folder))


@pytest.mark.parametrize("note", CASES)
def test_the_error_recalls_its_note_and_the_fix_works(note, recall, tmp_path_factory):
    case = CASES[note]
    workshop = Workshop(tmp_path_factory.mktemp("nix"))

    error = workshop.attempt(case).stderr.replace(str(workshop.root), "")
    assert re.search(case["error"], error), error

    files = case.get("files", {}) | case["fix"].get("files", {})
    fixed = workshop.attempt(case | case["fix"] | {"files": files})
    assert (fixed.returncode, fixed.stdout.strip()) == (0, case.get("gives", "1")), fixed.stderr
    assert not re.search(case["error"], fixed.stderr)

    assert note in recall(f"{case.get('question', '')}\n{error}"), error
