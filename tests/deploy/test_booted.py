"""The built wheel under real systemd, set up by `genie install`. The tests share one system."""

import asyncio
import contextlib
import json
import os
import re
from types import SimpleNamespace

import pytest

from genie_agent.core import registry
from support.claude import REVIEW, TOKENS, MessagesApi, uses
from support.forge import Forge
from support.matrix_user import PASSWORD, User
from support.model import ScriptedModel, replies
from support.site import GUARD_KEY, MODEL_KEY, STRANGER, eventually, json_lines, merged, toml
from support.synapse import Synapse
from support.systemd import System

pytestmark = [pytest.mark.needs_root, pytest.mark.xdist_group("booted")]

ETC = "/etc/genie-agent"
CONFIG = f"{ETC}/config.toml"
ACCOUNTS = {
    "root": "genie-agent",
    "guard": "genie-agent-guard",
    "matrix": "genie-agent-matrix",
    "dispatcher@public": "genie-agent-public",
    "dispatcher@trusted": "genie-agent-trusted",
}
SECRETS = {"key": MODEL_KEY, "guard-key": GUARD_KEY, **TOKENS}
FLAKE = "{ outputs = _: { a = { }.b; }; }"
CONNECT = """
import socket, sys
peer = socket.socket(socket.AF_UNIX)
peer.connect(sys.argv[1])
print(peer.recv(999))
"""


class Host(SimpleNamespace):
    def configure(self, **changes):
        settings = merged(self.settings, changes)
        self.system.path(CONFIG).write_text(
            "".join(f"{k}={toml(v)}\n" for k, v in settings.items())
        )

    def ask(self, thread, *options, user="root"):
        command = ["genie", "ask", "Why, wombat?", "--thread", thread, "--json", *options]
        return self.system.start(*command, user=user)

    def reload(self, *command, **changes):
        def reloads():
            return len(self.system.journal("GENIE_EVENT=reloaded"))

        self.configure(**changes)
        before = reloads()
        self.system.output(*command)
        eventually(lambda: reloads() == before + 2)  # Root and genie-matrix.


def posts_of(asking):
    output, errors = asking.communicate(timeout=90)
    assert output, errors
    return json_lines(output)


async def register(synapse):
    async with User(synapse, "genie", keys=False) as bot:
        return bot.id


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with System() as system:
        system.install_wheel()
        system.boot()
        system.share_loopback()
        servers = (ScriptedModel, MessagesApi, Synapse)
        model, api, synapse = (system.enter_context(contextlib.closing(x())) for x in servers)
        host = Host(system=system, model=model, api=api, synapse=synapse)
        host.forge = Forge(tmp_path_factory.mktemp("booted") / "forge")
        system.callback(host.forge.close)
        host.bot = asyncio.run(register(synapse))
        host.first_run = system.output("genie", "install")
        system.output("systemd-sysusers", "--inline", "u ada", "u eve", "g staff", "m ada staff")
        for name, secret in SECRETS.items():
            system.path(f"{ETC}/{name}").touch(0o600)
            system.path(f"{ETC}/{name}").write_text(secret)
        system.path("/srv/flake").mkdir()
        system.path("/srv/flake/flake.nix").write_text(FLAKE)
        host.settings = {
            "user": "genie-agent",
            "operator_group": "staff",
            "index": {"channel": f"{host.forge.url}/channel"},
            "net": {"allow": [host.forge.address]},
            "eval": {
                "registry": {name: f"{model.url}/{name}.tar.gz" for name in registry.DEFAULTS}
            },
            "model": {"base_url": model.url, "id": "mock", "key_file": "key"},
            "guard": {"model": {"key_file": "guard-key"}},
            "matrix": {"homeserver": synapse.url, "user_id": host.bot, "token_file": "token"},
            "experts": {tier: {"token_file": tier, "base_url": api.url} for tier in TOKENS},
        }
        host.configure()
        system.output("genie", "matrix", "login", input=PASSWORD)
        system.output("genie", "install")
        yield host


@pytest.fixture
def system(host):
    return host.system


def test_a_restart_in_mid_escalation_gives_one_review_that_the_journal_finds(host, system):
    assert "Set [model]" in host.first_run
    host.model.script("tier1", replies(confidence=0.3))
    earlier, thinking = len(host.api.requests), host.api.hold()
    asking = host.ask("escalated", "--flake", "/srv/flake#a", "--as", STRANGER)
    assert thinking.reached.wait(60), system.output("journalctl", "--lines=40")
    system.output("systemctl", "restart", "genie-dispatcher@public")
    thinking.release.set()

    answer, review = posts_of(asking)
    assert "attribute 'b' missing" in answer["text"]
    assert (review["kind"], REVIEW in review["text"]) == ("expert_review", True)
    assert [request.token for request in host.api.requests[earlier:]] == [TOKENS["public"]] * 2
    assert json.loads(system.output("genie", "status", "--json"))["isolation"].startswith("bubble")
    in_root = system.journal("--unit=genie-root", "GENIE_THREAD=escalated")
    posted = [entry["GENIE_KIND"] for entry in in_root if entry["GENIE_EVENT"] == "posted"]
    assert posted == ["answer", "expert_review"]
    units = {entry["_SYSTEMD_UNIT"] for entry in system.journal("GENIE_THREAD=escalated")}
    assert units == {f"genie-{name}.service" for name in ("root", "guard", "dispatcher@public")}
    everything = json.dumps(system.journal())
    assert [text for text in ("wombat", REVIEW, *SECRETS.values()) if text in everything] == []


def test_the_units_let_git_clone_nix_fetch_and_the_expert_edit(host):
    host.forge.push("o/dep", {"flake.nix": "{ outputs = _: { value = 42; }; }"})
    inputs = f'inputs.dep.url = "git+{host.forge.url}/o/dep?ref=main";'
    host.forge.push("o/top", {"flake.nix": f"{{ {inputs} outputs = i: {{ a = i.dep.answer; }}; }}"})
    host.model.script("tier1", replies(confidence=0.3))
    flake = "/tmp/worktree/flake.nix"
    host.api.script(
        uses("Read", file_path=flake),
        uses("Edit", file_path=flake, old_string="answer", new_string="value"),
        uses("mcp__genie__eval", attribute="a"),
    )
    answer, review = posts_of(host.ask("fixed", "--flake", f"git+{host.forge.url}/o/top#a"))
    assert "attribute 'answer' missing" in answer["text"]
    assert review["kind"] == "expert_review"
    assert "42" in host.api.requests[-1].results[-1]
    assert host.api.requests[-1].token == TOKENS["trusted"]


async def test_a_room_added_by_a_reload_is_served_and_followed_in_the_journal(host, system):
    before = system.show("genie-matrix", "MainPID")
    async with User(host.synapse, "alice", keys=True) as alice:
        room = await alice.create_room(encrypted=True)
        host.reload("genie", "reload", matrix={"rooms": [room], "admission": "public"})
        await alice.until_joined(room, host.bot)
        await alice.say(room, "Why?", to=host.bot)
        (post,) = await alice.posts(room, host.bot, 1)
    assert "Add the missing attribute." in post["body"]
    assert system.show("genie-matrix", "MainPID") == before
    (delivered,) = eventually(lambda: system.journal("-u", "genie-matrix", "GENIE_EVENT=delivered"))
    followed = system.journal(f"GENIE_THREAD={delivered['GENIE_THREAD']}")
    assert {e["SYSLOG_IDENTIFIER"] for e in followed} >= {
        "genie-root",
        "genie-guard",
        "genie-matrix",
    }
    host.reload("systemctl", "reload", "genie-agent.target")


def test_a_reload_fails_on_a_bad_file_and_the_daemon_goes_on(host, system):
    before = system.show("genie-root", "MainPID")
    host.configure(people={"x": {"ids": ["no id"]}})
    assert not system.run("systemctl", "reload", "genie-root").ok
    host.configure()
    assert "people.x.ids" in system.output("journalctl", "--unit=genie-root")
    assert system.show("genie-root", "MainPID") == before


@pytest.mark.parametrize("daemon", ACCOUNTS)
def test_systemd_finds_the_unit_sound_and_hardened(system, daemon):
    unit = f"genie-{daemon}.service"
    system.output("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", unit)
    report = system.output("systemd-analyze", "security", unit)
    score = float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1])
    assert score <= (2.0 if daemon in ("guard", "matrix") else 3.0)


@pytest.mark.parametrize(
    ("daemon", "file"),
    list(zip(ACCOUNTS, ("key", "guard-key", "token", "public", "trusted"), strict=True)),
)
def test_each_daemon_is_its_own_user_with_only_its_own_credential(system, daemon, file):
    unit = f"genie-{daemon}.service"
    process = f"/proc/{system.show(unit, 'MainPID')}"
    assert system.output("stat", "--format=%U", process).strip() == ACCOUNTS[daemon]
    held = system.output("sh", "-c", f"cat {process}/root/run/credentials/*/*")
    assert held == system.path(f"{ETC}/{file}").read_text()


@pytest.mark.parametrize(("tier", "other"), [("public", "trusted"), ("trusted", "public")])
def test_a_tier_reaches_nothing_of_the_other_or_of_root(system, tier, other):
    def may(*test):
        return system.run("test", *test, user=f"genie-agent-{tier}").ok

    sockets = os.listdir(system.path("/run/genie-agent"))
    assert len(sockets) == 8
    assert [x for x in sockets if may("-w", f"/run/genie-agent/{x}")] == [f"expert-{tier}.sock"]
    folders = [name for name in os.listdir(system.path("/var/lib")) if name.startswith("genie")]
    assert len(folders) == 4
    assert [x for x in folders if may("-x", f"/var/lib/{x}")] == [f"genie-agent-dispatcher-{tier}"]
    assert not may("-r", f"{ETC}/{other}")


@pytest.mark.parametrize(
    "name", ["guard", "matrix", "channel", "dispatcher-public", "expert-public"]
)
def test_the_peers_uid_is_checked_besides_the_sockets_mode(system, name):
    assert "not_admitted" in system.output(
        "python3", "-c", CONNECT, f"/run/genie-agent/{name}.sock"
    )
    warnings = system.journal("--priority=warning", f"GENIE_SOCKET={name}.sock")
    assert [entry["GENIE_EVENT"] for entry in warnings] == ["connection refused"]


def test_only_the_operators_group_may_ask(host, system):
    assert posts_of(host.ask("by-ada", user="ada"))[0]["kind"] == "answer"
    assert "operator_group" in system.run("genie", "ask", "Why?", user="eve").stderr


def test_the_socket_outlasts_its_daemon(host, system):
    system.output("systemctl", "stop", "genie-root.service")
    assert json.loads(system.output("genie", "status", "--json"))["healthy"]


def test_a_daemon_says_why_it_refuses_to_start(host, system):
    host.configure(notes={"own": {"folder": "/srv/missing"}})
    assert not system.run("systemctl", "restart", "genie-root").ok
    host.configure()
    system.output("systemctl", "restart", "genie-root")
    errors = system.journal("--unit=genie-root", "--priority=err")
    assert any("notes.own.folder" in entry["MESSAGE"] for entry in errors)


def test_jails_leave_no_dead_processes_behind(system):
    system.run("genie", "eval", "/srv/flake#a")
    eventually(lambda: "Z" not in system.output("ps", "-o", "state=", "-u", "genie-agent"))


def test_the_watchdog_restarts_a_daemon_only_once_it_is_stuck(system):
    drop_in = system.path("/etc/systemd/system/genie-guard.service.d/test.conf")
    drop_in.write_text("[Service]\nWatchdogSec=2\nRestartSec=0\nTimeoutAbortSec=100ms\n")
    system.output("systemctl", "daemon-reload")
    system.output("systemctl", "restart", "genie-guard")
    fed = set()
    eventually(
        lambda: fed.add(system.show("genie-guard", "WatchdogTimestampMonotonic")) or len(fed) > 2
    )
    assert system.show("genie-guard", "NRestarts") == "0"
    system.output("kill", "-STOP", system.show("genie-guard", "MainPID"))
    eventually(lambda: system.show("genie-guard", "NRestarts") == "1")
    eventually(lambda: system.show("genie-guard", "ActiveState") == "active")
    drop_in.unlink()
    system.output("systemctl", "daemon-reload")
    system.output("systemctl", "restart", "genie-guard")


def test_doctor_passes_and_names_a_folder_left_open(system):
    system.path("/var/lib/genie-agent-matrix").chmod(0o755)
    report = system.run("genie", "doctor").stdout
    system.path("/var/lib/genie-agent-matrix").chmod(0o700)
    (failure,) = [line for line in report.splitlines() if line.startswith("FAIL")]
    assert "chmod 700 /var/lib/genie-agent-matrix" in failure


def test_doctor_sees_what_a_daemon_cannot_do_and_why_one_has_failed(host, system):
    drop_in = system.path("/etc/systemd/system/genie-guard.service.d/test.conf")
    drop_in.write_text("[Service]\nRestrictAddressFamilies=\nRestrictAddressFamilies=AF_UNIX\n")
    system.output("systemctl", "daemon-reload")
    system.output("systemctl", "restart", "genie-guard")
    system.output("chmod", "700", "/usr/local/bin/claude")
    system.run("systemctl", "restart", "genie-dispatcher@public")
    report = system.run("genie", "doctor").stdout
    system.output("chmod", "755", "/usr/local/bin/claude")
    drop_in.unlink()
    system.output("genie", "install")
    assert re.search(r"(?m)^FAIL +guard.model ", report), report
    assert re.search(r"(?m)^ok +nix ", report), report
    assert "genie-dispatcher@public.service has failed: experts.public.claude" in report


def test_while_stopped_commands_start_nothing_and_leave_no_files_of_uid_0(host, system):
    posts_of(host.ask("earlier"))
    system.output("systemctl", "stop", "genie-agent.target")
    assert "systemctl start" in system.run("genie", "ask", "Why?").stderr
    assert "Posted" in system.output("genie", "log", "earlier")
    assert "attribute 'b' missing" in system.run("genie", "eval", "/srv/flake#a").stdout
    system.output("genie", "backup", "/srv/backup")
    assert system.output("sh", "-c", "find /var/lib/genie-agent* -user root") == ""
    assert not system.run("pgrep", "--full", "genie.(root|guard)").ok
    system.output("systemctl", "start", "genie-agent.target")


def test_installing_again_keeps_the_file_and_runs_only_what_it_configures(host, system):
    host.configure(matrix=None, experts=None, load_credential=False)
    for daemon, file in (("root", "key"), ("guard", "guard-key")):
        system.output("chown", ACCOUNTS[daemon], f"{ETC}/{file}")
    written = system.path(CONFIG).read_text()
    system.output("genie", "install")
    assert system.path(CONFIG).read_text() == written
    active = system.output("systemctl", "list-units", "--output=json", "--state=active", "genie-*")
    assert {unit["unit"] for unit in json.loads(active)} == {
        "genie-agent.target",
        *(f"genie-{name}.{kind}" for name in ("root", "guard") for kind in ("service", "socket")),
    }
    assert system.show("genie-agent.target", "UnitFileState") == "enabled"
    assert not system.path("/run/credentials/genie-root.service").exists()
    assert posts_of(host.ask("plain", "--as", STRANGER))[0]["kind"] == "answer"
    assert host.model.requests[-1].headers["Authorization"] == f"Bearer {GUARD_KEY}"
    host.configure()
    system.output("chown", "root", f"{ETC}/key", f"{ETC}/guard-key")
    system.output("genie", "install")


def test_uninstalling_keeps_the_state_and_init_starts_afresh(host, system):
    """It comes last, since it leaves another configuration."""
    posts_of(host.ask("kept"))
    said = system.output("genie", "uninstall")
    assert "rm -r /var/lib/genie-agent /var/lib/genie-agent-dispatcher-public" in said
    assert "userdel genie-agent-guard" in said
    assert system.output("find", "/etc/systemd", "/etc/sysusers.d", "-name", "genie*") == ""
    assert not system.run("pgrep", "--full", "genie.(root|guard|matrix|dispatcher)").ok
    assert "no units" in system.output("genie", "uninstall")
    assert "kept" in system.output("genie", "threads")

    system.path(CONFIG).unlink()
    # It writes no [eval.registry] and no [index].
    system.path("/etc/hosts").write_text("127.0.0.1 channels.nixos.org github.com api.github.com\n")
    flags = ["--model-url", host.model.url, "--model", "mock"]
    assert "Ask a question" in system.output("genie", "init", "--system", *flags)
    assert posts_of(host.ask("first"))[0]["kind"] == "answer"
