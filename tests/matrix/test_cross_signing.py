"""The account's identity: made once, kept across devices, and replaced only on request."""

import asyncio
from dataclasses import replace

import pytest

from genie_agent.cli.checks.matrix import check_matrix
from genie_agent.config.load import load
from genie_agent.matrix.login import logged_in
from genie_agent.matrix.signatures import Published
from support.channel import Channel
from support.matrix_user import PASSWORD


async def published(site):
    async with logged_in(config := load(site.config)) as server:
        return await Published.fetch(server, config.matrix.user_id, await server.device_id())


async def doctor(site):
    *_, last = [finding async for finding in check_matrix(load(site.config))]
    return f"{last.state} {last.detail}"


async def command(site, action, typed):
    return await asyncio.to_thread(site.run, "matrix", action, input=typed)


async def test_a_new_device_is_signed_by_the_same_identity(channel, site, bot):
    await channel.start()
    first, old_keys = await published(site), site.files("account-*")
    await bot.client.logout()
    await bot.client.close()
    await channel.stop()
    (site.state / "matrix/device.json").unlink()  # As the daemon does when it learns of that.
    await command(site, "login", PASSWORD)
    await channel.start()
    second = await published(site)
    assert (second.is_cross_signed, second.master_key) == (True, first.master_key)
    assert second.fingerprint != first.fingerprint
    assert not any(file.exists() for file in old_keys)
    for forged in (
        replace(second, device=first.device | {"signatures": second.device["signatures"]}),
        replace(second, master=second.self_signing),
        replace(second, self_signing={}),
    ):
        assert not forged.is_cross_signed


async def test_a_homeserver_that_refuses_the_identity_stops_nothing(proxy, channel, site):
    challenge = {"flows": [{"stages": ["m.login.password"]}], "session": "s"}
    proxy.fail("/device_signing/upload", 401, challenge, times=9)
    await channel.start()
    assert (await doctor(site)).startswith("warn it is not cross-signed")


@pytest.mark.needs_conda
async def test_an_identity_made_in_a_client_stays_until_the_operator_asks(site, synapse, erin):
    recovery_key = await erin.set_up_recovery()
    account = {"user_id": erin.id, "token_file": site.folder / "token"}
    site.configure(matrix={"homeserver": synapse.url, **account})
    assert "genie matrix sign" in (await command(site, "login", PASSWORD)).stdout
    theirs, channel = (await published(site)).master_key, Channel(site)
    await channel.start()
    try:
        assert "an identity that Genie does not hold" in await doctor(site)
        mistyped = recovery_key[:20] + recovery_key[:19:-1]
        assert "not the recovery key" in (await command(site, "sign", mistyped)).stderr
        assert "Check the password" in (await command(site, "reset-identity", "wrong")).stderr
        assert (await command(site, "sign", f" {recovery_key}\r\n")).returncode == 0
        assert await doctor(site) == f"ok cross-signed by the identity {theirs}"
        await erin.until_signed(erin.id, (await published(site)).device["device_id"])

        assert (await command(site, "reset-identity", PASSWORD)).returncode == 0
        now = await published(site)
        assert (now.is_cross_signed, now.master_key != theirs) == (True, True)
    finally:
        await channel.stop()
