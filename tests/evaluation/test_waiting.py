import asyncio

from support.daemons import until
from support.site import FRIEND, STRANGER


async def test_slow_fetches_hold_no_evaluation_and_whoever_waits_is_told(genie, site, forge):
    """One sender's inputs are on a server that accepts and never answers."""
    held = []
    async with await asyncio.start_server(
        lambda _, writer: held.append(writer), "127.0.0.1"
    ) as slow:
        address = f"127.0.0.1:{slow.sockets[0].getsockname()[1]}"
        await genie.start(net={"allow": [address, forge.address]}, eval={"max_concurrent": 2})

        def wanting(url):
            return f'```nix\n{{ inputs.i.url = "{url}"; outputs = _: {{ a = 1; }}; }}\n```'

        for number in range(3):
            await genie.submit(wanting(f"http://{address}/{number}"), f"s{number}", STRANGER)
        await until(lambda: held)
        forge.push("o/dep", {"flake.nix": "{ outputs = _: { }; }"})
        post = await genie.ask(wanting(f"git+{forge.url}/o/dep"), sender=FRIEND)
        assert (post.evidence[0].result.stdout_tail, len(held)) == ("1", 1)
        async with asyncio.timeout(60):
            while sum([len(await genie.events("Posted", f"s{n}")) for n in range(3)]) < 2:
                await asyncio.sleep(0.05)
        told = [e for n in range(3) for e in await genie.events("Posted", f"s{n}")]
        assert all("ahead of yours" in each["body"]["body"] for each in told)
        for writer in held:
            writer.close()
        await genie.stop()
