import asyncio

from genie_agent.core.slots import FairSlots


async def test_lanes_take_turns():
    slots, served = FairSlots(1), []

    async def use(lane):
        async with slots.hold(lane):
            served.append(lane)

    async with slots.hold("first"):
        waiting = [asyncio.create_task(use(lane)) for lane in "aaabc"]
        await asyncio.sleep(0)
    await asyncio.gather(*waiting)
    assert "".join(served) == "abcaa"


async def test_cancelling_a_waiter_loses_no_slot():
    slots = FairSlots(1)

    async def use():
        async with slots.hold("lane"):
            return "served"

    async with slots.hold("lane"):
        early, just_as_handed, patient = (asyncio.create_task(use()) for _ in range(3))
        await asyncio.sleep(0)
        early.cancel()
    just_as_handed.cancel()
    assert await asyncio.wait_for(patient, 10) == "served"
