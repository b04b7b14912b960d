"""Fixed words. They hold no text from a model, a file or a person, so they need no verdict."""

from genie_agent.core.text import code_span
from genie_agent.wire.post import Post

WEAK_MODEL = "*A small model wrote this, and its answers are weak. Go by the evidence.*"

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
REVOKE = Post(
    kind="notice",
    body=(
        "That looks like it holds a credential. I have removed it from my copy, but others may "
        "have seen it, so please revoke it now and make a new one."
    ),
)
EDIT_DECLINED = Post(
    kind="notice",
    body="That edit is over `limits.message_size`, or one too many. Please ask anew.",
    failed=True,
)
APPROVAL_VOID = Post(
    kind="notice",
    body="The thread has changed since that request, so it is void. Please ask again.",
    failed=True,
)
PACKAGE_REFUSED = Post(
    kind="notice",
    body="My guard refused part of what the expert would have read, so I have sent nothing.",
)
REVIEW_WITHHELD = Post(
    kind="notice",
    body="The expert replied, but it did not pass my check on outgoing text, so I can't post it.",
)
BY_RULES = "I reproduced this, and my repair rules found the cause."
WHOLE_PATCH = (
    "This is the whole patch, for the files as you sent them. "
    "If you have applied an earlier one, undo that first with `git apply -R`."
)
UNTRIED_DIFF = "The diff within the text is the model's sketch. It was not applied or evaluated."
CRLF_PATCH = (
    "The file has Windows line ends. If copying loses them, use `git apply --ignore-whitespace`."
)
UNVERIFIED = {
    "unsupported": "Unverified: an independent check found that the sources do not bear this out.",
    "unavailable": "Unverified: the independent check gave no verdict.",
    "unrelated": "Unverified: nothing that I could check bears this out.",
}
BUSY = "I am busy just now."
WAITING = "Please hold on:"
ESCALATING = "*I am asking the expert too.*"
EXPERT_PROBLEMS: dict[str | None, str] = {
    "quota": "its quota is used up until it resets",
    "token": "its token was refused",
    "deadline": "it did not reply in time",
}
NO_OWNER = (
    "I have no owner whom I can call, so nobody has been notified. "
    "Your call is in `genie inbox`, where whoever runs me can read it."
)


def plain(words: str) -> Post:
    return Post(kind="notice", body=words)


def in_line(place: int) -> Post:
    return plain(f"{BUSY} Your question is number {place} in line, and I will answer it here.")


def waiting_for(part: str, seconds: float) -> Post:
    span = f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:g} s"
    return plain(
        f"{WAITING} my {part} is unavailable. I will keep your question for up to {span}, "
        "and answer it here once that is back."
    )


def expert_unavailable(cause: str | None = None) -> Post:
    return plain(f"Sorry, expert unavailable: {cause or 'it met an error'}.")


def owner_call(sender: str, thread: str) -> str:
    """The sender's id is the one piece of someone else's text, and it stays in a code span."""
    return f"{code_span(sender)} asks for a human in thread {code_span(thread)}."


def published(kind: str, link: str) -> Post:
    return plain(f"Here is the {kind.replace('_', ' ')}: <{link}>")


def declined(reason: str) -> Post:
    return Post(kind="notice", body=reason, failed=True)


def no_answer(reason: str) -> Post:
    return declined(f"I could not answer this. {reason}")
