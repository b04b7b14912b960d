"""Leaves out of guard-out's reading what code wrote. All that it does not know is read."""

import functools

import re2

from genie_agent.root.posts import notices
from genie_agent.wire.post import Post

_CONFIDENCE = re2.compile(r"\*\*Confidence:\*\* \d{1,3}%|\*\*Evidence\*\*")
_CARET = re2.compile(r"(?m)^ *\| *\^+ *\n")


def words_to_judge(post: Post) -> str:
    """The body whole, since a model wrote it. Of the rest, a repeated paragraph is read once."""
    paragraphs = dict.fromkeys(_CARET.sub("", f"{post.summary}\n\n{post.details}").split("\n\n"))
    foreign = [p for p in paragraphs if p not in _fixed_words() and not _CONFIDENCE.fullmatch(p)]
    return "\n\n".join(filter(None, [post.body, *foreign]))


@functools.cache
def _fixed_words() -> frozenset[str]:
    texts = [text for name, text in vars(notices).items() if name.isupper() and type(text) is str]
    return frozenset(paragraph.strip() for text in texts for paragraph in text.split("\n\n"))
