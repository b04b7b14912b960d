import os
import subprocess
import sys

import pytest

from genie_agent.cli.checks.experts import check_expert
from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.dispatcher.token import BadToken, token_pipe
from genie_agent.sandbox.system import find_program
from support.claude import expert_settings, fails
from support.site import eventually


@pytest.mark.parametrize(
    "saved",
    [
        "the-token",
        "\ufeffthe-token\r\n\r\n",
        "CLAUDE_CODE_OAUTH_TOKEN=the-token\n",
        '\ufeff# Public tier\r\nOTHER=1\r\nexport CLAUDE_CODE_OAUTH_TOKEN="the-token"\r\n',
        "export ANTHROPIC_API_KEY=the-token\r\n",
        "CLAUDE_CODE_OAUTH_TOKEN = 'the-token'",
    ],
)
async def test_a_token_can_be_read_once_however_it_was_saved(tmp_path, saved):
    (tmp_path / "token").write_bytes(saved.encode())
    async with token_pipe(tmp_path / "token") as (pipe, _):
        assert [os.read(pipe, 100), os.read(pipe, 100)] == [b"the-token", b""]


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (b"sk-ant-admin01-hush", "holds an admin key"),
        (b"", "must hold one token"),
        (b"hush\nhush", "must hold one token"),
        (b"TOKEN=hush", "must hold one token"),
        (b"CLAUDE_CODE_OAUTH_TOKEN=", "must hold one token"),
        ("hush".encode("utf-16"), "not UTF-8"),
        pytest.param(b"hush" * 2000, "is over 4096 bytes", id="long"),
    ],
)
async def test_a_bad_token_file_is_explained_and_not_quoted(tmp_path, saved, complaint):
    (tmp_path / "token").write_bytes(saved)
    with pytest.raises(BadToken, match=complaint) as raised:
        async with token_pipe(tmp_path / "token"):
            pass
    assert "hush" not in str(raised.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("setting", "value", "complaint"),
    [
        ("token_file", "absent", "experts.public.token_file: cannot read"),
        ("claude", "absent", "experts.public.claude: .* Install Claude Code"),
        ("memory_dir", "absent", "experts.public.memory_dir: .* is no folder"),
        ("memory_dir", ".", r"holds \S+_file"),
        ("memory_dir", "state", "holds state_dir"),
    ],
)
async def test_a_bad_setting_refuses_the_start(dispatcher, site, setting, value, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await dispatcher.start(**{setting: site.folder / value})


async def test_public_memory_may_not_hold_the_trusted(dispatcher, site, api):
    (site.folder / "notes/private").mkdir(parents=True)
    trusted = expert_settings(site, api, "trusted", memory_dir=site.folder / "notes/private")
    site.configure(experts={"trusted": trusted})
    with pytest.raises(ConfigError, match=r"holds experts\.trusted\.memory_dir"):
        await dispatcher.start(memory_dir=site.folder / "notes")


async def test_no_expert_runs_without_a_jail(dispatcher, site):
    site.configure(isolation="auto")
    (site.folder / "bin").mkdir()
    (site.folder / "bin/prlimit").symlink_to(find_program("prlimit"))
    command = [sys.executable, "-m", "genie_agent.dispatcher", "public"]
    env = site.env | {"PATH": str(site.folder / "bin")}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "experts need a jail" in done.stderr


async def test_the_doctor_tries_a_real_turn(dispatcher, site, api):
    config = load(str(site.config))
    assert (await check_expert(config, "public")).state == "ok"
    api.default = fails(401)
    finding = await check_expert(config, "public")
    assert (finding.state, "claude setup-token" in finding.detail) == ("FAIL", True)


def test_genie_up_runs_a_dispatcher_for_each_tier(site, api):
    tiers = ("public", "trusted")
    site.configure(experts={tier: expert_settings(site, api, tier) for tier in tiers})
    site.up()
    eventually(lambda: all(f"dispatcher@{tier}: ready" in site.log for tier in tiers))
