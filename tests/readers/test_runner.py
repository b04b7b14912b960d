import asyncio

import pytest

from genie_agent.config.values import MIB
from genie_agent.core.errors import Refused
from genie_agent.readers.runner import Bounds, Readers, Writable
from genie_agent.sandbox.host import probe
from support import readers as samples


@pytest.fixture
async def readers():
    return Readers(await probe())


@pytest.mark.parametrize("value", [b"\0\xff" * MIB, {"a": ["é\udcff", 1, None]}], ids=type)
async def test_bytes_and_json_come_back_as_they_went(readers, value):
    assert await readers.run(samples.echo, value, doing="Echoing") == value


async def test_a_reader_imports_installed_libraries(readers):
    page = await readers.run(samples.with_libraries, "*a*<script>b</script>", doing="Rendering")
    assert page == "<p><em>a</em></p>\n"


async def test_a_reader_sees_only_the_paths_that_it_is_given(readers, tmp_path):
    (tmp_path / "shown/file").mkdir(parents=True)
    seen = await readers.run(samples.look, tmp_path / "shown", str(tmp_path), doing="Looking")
    assert seen == [["file"], False, False]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ((samples.allocate, 200 * MIB), "Reading takes over 64 MiB of memory."),
        ((samples.allocate, 8 * MIB), "Reading yields over 1,000 bytes."),
        ((samples.refuse,), "That is odd."),
        ((samples.crash, "private"), "Reading failed (ValueError)."),
    ],
)
async def test_a_failure_names_its_cause(readers, call, words):
    with pytest.raises(Refused) as refused:
        await readers.run(*call, doing="Reading", bounds=Bounds(memory=64 * MIB, output=1000))
    assert str(refused.value) == words


async def test_a_reader_ends_at_its_deadline(readers, tmp_path):
    with pytest.raises(Refused, match=r"Spinning takes over 0\.2 seconds"):
        await readers.run(samples.spin, Writable(tmp_path), doing="Spinning", bounds=Bounds(0.2))


async def test_one_sender_leaves_room_for_others_and_cancelling_kills(readers, tmp_path):
    def spin():
        return readers.run(samples.spin, Writable(tmp_path), doing="Spinning", sender="busy")

    spinning = [asyncio.create_task(spin()) for _ in range(8)]
    while not (tmp_path / "beats").exists():
        await asyncio.sleep(0.01)
    assert await readers.run(samples.echo, 1, doing="Echoing", sender="other") == 1
    assert not any(task.done() for task in spinning)
    for task in spinning:
        task.cancel()
    await asyncio.wait(spinning)
    beats = (tmp_path / "beats").stat().st_size
    await asyncio.sleep(0.1)
    assert (tmp_path / "beats").stat().st_size == beats
