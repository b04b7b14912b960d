from genie_agent.core.lessons import LESSONS
from support.model import replies

LESSON = LESSONS["quotes"][1]


async def test_repeated_failures_teach_a_fixed_lesson_unless_turned_off(genie, model):
    assert len(LESSONS) <= 10
    model.defaults["tier1"] = replies(evidence=[{"source": "OWN-WORDS", "quote": "OWN-WORDS"}])
    for number in range(4):
        await genie.ask(thread=f"t{number}")
    assert [LESSON in request.text for request in model.seen("tier1")] == [False] * 3 + [True]
    (review,) = await genie.events("Reviewed", "t0")
    assert review["facts"]["text"].endswith("a quote was not in its source.")
    assert "OWN-WORDS" not in str(review)
    await genie.start(budget={"lessons": False})
    await genie.ask()
    assert LESSON not in model.seen("tier1")[-1].text


async def test_a_good_turn_gets_no_review(genie):
    await genie.ask()
    assert not await genie.events("Reviewed")
