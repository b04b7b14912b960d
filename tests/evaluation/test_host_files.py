"""No input, fetcher or link of any form reaches a file of the host."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from genie_agent.config.evaluation import Eval
from genie_agent.root.evaluation import nix as nix_settings
from genie_agent.sandbox import capture
from genie_agent.sandbox.host import probe

WORDS = "planted-words"
FORMS = {
    "path": 'readFile (fetchTree "path:@/plain" + "/file")',
    "file": 'readFile (fetchTree "file+file://@/plain/file")',
    "fetchurl": 'readFile (fetchurl "file://@/plain/file")',
    "git": 'readFile (fetchTree "git+file://@/repository" + "/file")',
    "tarball": 'readFile (fetchTree "tarball+file://@/archive.tar" + "/file")',
    "link": 'readFile (fetchurl "file:///links/@/plain/file")',
}
# Run where the planted folders are, since a jail is made from its daemon's view of the host.
ATTEMPTS = """
import asyncio, sys
from evaluation.test_host_files import FORMS, WORDS, evaluate
async def main(links, shown, *hidden):
    for name, form in FORMS.items():
        assert WORDS in await evaluate(form.replace("@", shown), links, shown), name
        for folder in hidden:
            assert WORDS not in await evaluate(form.replace("@", folder), links), (name, folder)
asyncio.run(main(*sys.argv[1:]))
"""


async def evaluate(expression, links=None, shown=None):
    """All that Nix prints. It is impure here, so that the jail alone stands in its way."""
    sandbox = await probe()
    assert sandbox.jailed, sandbox.problem
    with sandbox.jail(nix_settings.limits(Eval())) as jail:
        command = [
            jail.program("nix"),
            "eval",
            "--impure",
            "--expr",
            f"with builtins; {expression}",
        ]
        jail.program("git")
        if links:
            jail.expose(Path(links), "/links")
        if shown:
            jail.expose(Path(shown), shown)
        env = nix_settings.environment(jail.tmp, Eval(), {"pure-eval": "false"})
        finished = await capture.run(jail, command, env, timeout_s=30)
    return finished.stdout + finished.stderr


@pytest.fixture
def planted(tmp_path):
    folder = tmp_path / "planted"
    for name in ("plain", "repository"):
        (folder / name).mkdir(parents=True)
        (folder / name / "file").write_text(WORDS)
    git = ["git", "-C", folder / "repository", "-c", "user.name=a", "-c", "user.email=a@b"]
    for step in (["init"], ["add", "."], ["commit", "-m", "one"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    with tarfile.open(folder / "archive.tar", "w") as archive:
        archive.add(folder / "plain", "top")
    return folder


def test_planted_files_are_out_of_every_fetchers_reach(planted, tmp_path):
    hidden = ["/nix/store/" + "0" * 32 + "-planted", "/usr/src", "/etc/default"]
    links = tmp_path / "links"
    links.mkdir()
    for top in {Path(folder).parts[1] for folder in [*hidden, planted]}:
        (links / top).symlink_to(f"/{top}")
    host = ["bwrap", "--die-with-parent"]
    for top in Path("/").iterdir():
        if top.is_symlink():
            host += ["--symlink", os.readlink(top), top]
        elif top.name not in ("nix", "lost+found"):
            host += ["--dev-bind-try", top, top]
    for folder in hidden:
        host += ["--ro-bind", planted, folder]
    path = os.pathsep.join(sys.path)
    command = [*host, sys.executable, "-c", ATTEMPTS, links, planted, *hidden]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)


@pytest.mark.parametrize(
    "file", ["self/mountinfo", "1/mountinfo", "self/fd/../mountinfo", "version"]
)
async def test_proc_tells_nothing_of_the_host(file, tmp_path):
    (tmp_path / "link").symlink_to(f"/proc/{file}")
    for path in (f"/proc/{file}", "/links/link"):
        said = await evaluate(f'stringLength (readFile (fetchurl "file://{path}"))', tmp_path)
        assert "error: unable to download" in " ".join(said.split())


async def test_the_real_proc_cannot_be_found():
    assert "Permission denied" in await evaluate('fetchTree "path:/unlisted"')


async def test_a_tree_with_a_link_is_fetched_without_complaints_about_proc(tmp_path):
    (tmp_path / "link").symlink_to("elsewhere")
    said = await evaluate('readDir (fetchTree "path:/links")', tmp_path)
    assert (said.splitlines()[0], "proc" in said) == ('{ link = "symlink"; }', False)
