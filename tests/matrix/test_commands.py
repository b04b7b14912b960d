"""`genie matrix login` and the Matrix checks of `genie doctor`."""

import asyncio
import tarfile

from genie_agent.cli.checks.matrix import check_matrix
from genie_agent.config.load import load
from genie_agent.core.redactor import Redactor
from genie_agent.root.ledger.store import Ledger
from support.matrix_user import PASSWORD


async def findings(site):
    return [(f.state, f.subject, f.detail) async for f in check_matrix(load(str(site.config)))]


async def test_login_writes_a_private_token_and_keeps_the_device(channel, site, bot, alice):
    file = site.folder / "secrets" / "token"
    site.configure(matrix={"token_file": file})
    first = site.run("matrix", "login", input=f"{PASSWORD}\r\n")
    assert (first.returncode, file.stat().st_mode & 0o777) == (0, 0o600)
    assert file.read_text().strip() not in first.stdout + first.stderr
    room = await alice.create_room(encrypted=True)
    await channel.start(room)
    await channel.until_heard(await alice.say(room, "before", to=bot.id))
    await channel.stop()
    await bot.client.logout(all_devices=True)
    assert site.run("matrix", "login", input=PASSWORD).stdout == first.stdout
    await channel.start()
    await channel.until_heard(await alice.say(room, "after", to=bot.id))
    assert "fingerprint" in str(await findings(site))


async def test_a_backup_takes_the_running_channels_state(channel, site, bot, alice):
    room = await alice.create_room(encrypted=True)
    await channel.start(room)
    await channel.until_heard(await alice.say(room, "hello", to=bot.id))
    Ledger(site.state, Redactor()).close()
    (site.state / "matrix/login").write_text("a renewed token")
    done = await asyncio.to_thread(site.run, "backup", site.folder / "backup.tar.gz")
    assert done.returncode == 0, done.stderr
    with tarfile.open(site.folder / "backup.tar.gz") as backup:
        kinds = {name.partition("-")[0] for name in backup.getnames()}
    assert kinds >= {"matrix/channel", "matrix/signing"}
    assert "matrix/login" not in kinds


def test_a_wrong_password_leaves_the_old_token(site, bot):
    result = site.run("matrix", "login", input="wrong\n")
    assert (result.returncode, "Check the password" in result.stderr) == (1, True)
    assert (site.folder / "matrix-token").read_text().strip() == bot.token


async def test_doctor_reports_on_a_running_bot(channel, site, bot, bob):
    sealed, private = await bob.create_room(encrypted=True), await bob.create_room(public=False)
    muted = await bob.create_room(power_level_override={"events_default": 10})
    await channel.start(sealed, private, muted, "#missing:localhost", joined=2)
    token, *rooms, keys, device = await findings(site)
    assert token == ("ok", "matrix token", f"{bot.id} on device {bot.client.device_id}")
    assert [state for state, _, _ in rooms] == ["ok", "warn", "FAIL", "FAIL"]
    assert "joined, encrypted" in rooms[0][2]
    assert (keys[0], device[0], "cross-signed by" in device[2]) == ("ok", "ok", True)
    await channel.until_heard(await bob.say(muted, "still there?", to=bot.id))


async def test_doctor_knows_that_a_version_12_rooms_creator_may_post(site, bot):
    room = await bot.create_room(room_version="12", power_level_override={"events_default": 10})
    site.configure(matrix={"rooms": [room]})
    assert (await findings(site))[1][:2] == ("ok", "matrix room")


async def test_doctor_warns_of_an_old_homeserver(proxy, site):
    proxy.fail("/versions", 200, {"versions": ["r0.6.1", "v1.9"]})
    assert "predates Matrix 1.11" in str(await findings(site))


async def test_doctor_names_what_is_wrong_with_a_token(site, bot, bob):
    for token, words in ((bob.token, f"belongs to {bob.id}"), ("stale", "M_UNKNOWN_TOKEN")):
        site.secret("matrix-token", token)
        ((state, _, detail),) = await findings(site)
        assert (state, words in detail) == ("FAIL", True)
