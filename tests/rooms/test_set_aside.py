"""What root does not take, it says so once."""

from support.site import STRANGER, eventually

CRASH = """
import os
from genie_agent.core.redactor import Redactor
real = Redactor.redact
Redactor.redact = lambda self, text: os._exit(9) if "POISON" in text else real(self, text)
"""


def test_a_message_that_crashes_root_before_it_is_stored_is_set_aside(site):
    (site.folder / "sitecustomize.py").write_text(CRASH)
    site.env["PYTHONPATH"] = f"{site.folder}:{site.env.get('PYTHONPATH', '')}"
    site.up()
    assert "set it aside" in site.run("ask", "POISON, at some length").stdout
    assert eventually(lambda: "Add the missing attribute." in site.run("ask", "Why?").stdout)


async def test_the_last_refusal_before_silence_says_so(room, genie):
    await genie.start(limits={"public_questions": 2, "message_size": 100})
    for _ in range(4):
        await room.say(STRANGER, "x" * 200)
    assert ["not say this again" in post.body for post in room.posts] == [False, True]
