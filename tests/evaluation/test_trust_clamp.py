"""Import-from-derivation, on a real builder behind a real SSH server."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support.daemons import reached, until
from support.model import calls
from support.site import FRIEND, STRANGER, eventually

BUILT = """derivation {
  name = "x"; system = "x86_64-linux"; builder = "/bin/sh"; args = [ "-c" "echo 42 >$out" ];
}"""
TRUSTED_EVAL = calls("eval", attribute="a", trusted=True)


class Builder:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("host", "client"):
            subprocess.run(
                ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True
            )
        # As an editor or a store of secrets may leave it, and as ssh itself would refuse it.
        key = (folder / "client").read_bytes()
        (folder / "client").write_bytes(b"\xef\xbb\xbf" + key.strip().replace(b"\n", b" \r\n"))
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        (folder / "known").write_text(
            f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}"
        )
        paths = " ".join(f"{path}?" for path in ("/bin", "/lib", "/lib64", "/usr"))
        (folder / "serve").write_text(
            f"export PATH={os.environ['PATH']}\n"
            f'echo "$SSH_ORIGINAL_COMMAND" >>{folder}/commands\n'
            f"exec $SSH_ORIGINAL_COMMAND --store {folder}/store --option substituters '' "
            f"--option build-users-group '' --option sandbox-paths '{paths}'\n"
        )
        options = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "client.pub",
            "ForceCommand": f"sh {folder}/serve",
            "StrictModes": "no",
            "PidFile": "none",
        }
        if getpass.getuser() == "root":
            Path("/run/sshd").mkdir(exist_ok=True)
        command = [shutil.which("sshd", path="/usr/sbin:/usr/bin"), "-D", "-f", "/dev/null"]
        self.process = subprocess.Popen([*command, *(f"-o{k}={v}" for k, v in options.items())])
        eventually(self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def commands(self):
        file = self.folder / "commands"
        return file.read_text().splitlines() if file.exists() else []


@pytest.fixture
def builder(site):
    builder = Builder(site.folder / "builder")
    host = {"host": f"{getpass.getuser()}@127.0.0.1", "port": builder.port}
    files = {"key_file": builder.folder / "client", "known_hosts": builder.folder / "known"}
    site.configure(eval={"builders": [host | files]})
    yield builder
    builder.process.terminate()
    builder.process.wait()


@pytest.fixture
def ask(genie, model, site):
    async def ask(sender, *script):
        model.script("tier1", *script or [TRUSTED_EVAL])
        flake = site.flake(f"a = import ({BUILT});")
        return await genie.posts(after=await genie.submit(sender=sender, flake=f"{flake}#a"))

    return ask


async def test_why_a_builder_cannot_be_used_is_logged(ask, builder, capfd):
    (builder.folder / "known").write_text("")
    await ask(FRIEND)
    assert "Host key verification failed" in capfd.readouterr().err


async def test_the_output_of_a_build_that_breaks_off_is_not_logged(ask, builder, capfd):
    (builder.folder / "serve").write_text("echo what the asker wrote >&2; exit 255")
    await ask(FRIEND)
    logged = capfd.readouterr().err
    assert "a builder cannot be used" in logged
    assert "what the asker wrote" not in logged


async def test_a_trusted_thread_builds_remotely_and_a_public_one_gains_nothing_by_it(
    ask, genie, builder, site
):
    (post,) = await ask(FRIEND)
    assert post.evidence[0].result.stdout_tail == "42", post.details
    assert set(builder.commands) == {"nix-store --serve --write"}
    public = await genie.ask(thread="other", sender=STRANGER, flake=f"{site.folder}/project#a")
    assert "import-from-derivation off" in public.details


async def test_a_public_thread_needs_approval_for_exactly_one_evaluation(
    ask, genie, model, builder
):
    request, _ = await ask(STRANGER, TRUSTED_EVAL, TRUSTED_EVAL)
    assert request.kind == "approval_request"
    assert '"attribute": "a"' in request.body
    assert "a trusted person" in (await genie.ask("!approve", sender=STRANGER)).body
    assert not builder.commands
    await genie.start()
    answer = await genie.ask("🔓", sender=FRIEND)
    assert (answer.kind, answer.evidence[0].result.stdout_tail) == ("answer", "42")
    assert "42" in model.seen("tier1")[-1].last
    assert genie.thread().tier == "public"
    assert "Nothing here is waiting" in (await genie.ask("!approve", sender=FRIEND)).body


@pytest.mark.parametrize("ending", ["deny", "expiry", "edit"])
async def test_nothing_is_built_once_the_request_is_over(ask, genie, builder, ending):
    await genie.start(limits={"approval_wait_s": 0.01 if ending == "expiry" else 60})
    later = [calls("write", path="new", text="x")] if ending == "edit" else []
    await ask(STRANGER, TRUSTED_EVAL, *later)
    if ending == "deny":
        await genie.ask("!deny", sender=FRIEND)
    elif ending == "expiry":
        await until(lambda: not genie.parts.ledger.views.open_waits())
    await genie.ask("!approve", sender=FRIEND)
    assert not builder.commands


async def test_the_tier_is_read_after_the_wait_for_a_slot(genie, model, site, builder):
    await genie.start(eval={"max_concurrent": 1})
    held = model.hold("tier1", TRUSTED_EVAL)
    await genie.submit(sender=FRIEND, flake=f"{site.flake(f'a = import ({BUILT});')}#a")
    await reached(held)
    async with genie.parts.evaluator.slots.hold("another"):
        held.release.set()
        await until(lambda: genie.parts.evaluator.slots.waiting)
        await genie.submit(sender=STRANGER)
    await genie.posts()
    assert not builder.commands


async def test_a_trusted_evaluation_takes_what_it_imports_from_a_cache(genie, model, site, forge):
    def nix(*arguments):
        features = ("--extra-experimental-features", "nix-command", "--store", site.folder / "s")
        command = ["nix", *features, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    (scheme := site.folder / "scheme").write_text("42")
    nix("copy", "--to", f"file://{site.folder}/cache", nix("store", "add-file", scheme))
    for file in filter(Path.is_file, (site.folder / "cache").rglob("*")):
        forge.files[f"/{file.relative_to(site.folder)}"] = file.read_bytes()
    fetched = f"""derivation {{
      name = "scheme"; system = "x86_64-linux"; builder = "/bin/sh"; allowSubstitutes = false;
      outputHash = "{nix("hash", "file", scheme)}";
    }}"""
    await genie.start(eval={"substituters": [f"{forge.url}/cache"]})
    model.script("tier1", TRUSTED_EVAL)
    post = await genie.ask(sender=FRIEND, flake=f"{site.flake(f'a = import ({fetched});')}#a")
    assert post.evidence[0].result.stdout_tail == "42", post.details
