"""Fixed words. They hold no text from a model, a file or a person, so they need no verdict."""

from genie_agent.wire.post import Post

WEAK_MODEL = "*A small fallback model wrote this, and its answers are weak. Go by the evidence.*"

REJECTED = Post(
    kind="refusal",
    body="I can't help with that message. If it was a Nix question, please put it another way.",
    failed=True,
)
WITHHELD = Post(
    kind="refusal",
    body="I wrote an answer, but it did not pass my check on outgoing text, so I can't post it.",
    failed=True,
)
GUARD_UNAVAILABLE = Post(
    kind="notice",
    body=(
        "My guard is unavailable, and I neither read nor post anything unchecked. "
        "This is no judgement on your message. Please ask again in a while."
    ),
    failed=True,
)


def declined(reason: str) -> Post:
    return Post(kind="notice", body=reason, failed=True)


def no_answer(reason: str) -> Post:
    return declined(f"I could not answer this. {reason}")
