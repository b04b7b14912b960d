"""Token counts without the model's tokenizer."""

import string

_LETTERS = string.ascii_letters.encode()


def estimate(text: str) -> int:
    """Errs high on prose and code: words take a token per three letters, most else one a byte."""
    data = text.encode()
    other = len(data.translate(None, _LETTERS + b" "))
    return other + (len(data) - other + 2) // 3


def at_most(text: str) -> int:
    """A bound that no text can beat, for where the text's author may be trying to."""
    return len(text.encode())
