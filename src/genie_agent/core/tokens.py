"""Token counts without the model's tokenizer."""

import string

_LETTERS = string.ascii_letters.encode()


def estimate(text: str) -> int:
    """Errs high on prose and code: words take a token per three letters, most else one a byte."""
    data = text.encode()
    other = len(data.translate(None, _LETTERS + b" "))
    return other + (len(data) - other + 2) // 3
