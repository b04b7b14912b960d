"""How long to wait before trying again."""

import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime


def pauses(first_s: float, longest_s: float) -> Iterator[float]:
    while True:
        yield first_s
        first_s = min(first_s * 2, longest_s)


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    """What `Retry-After` asks for, as seconds or as a date. It may be endless, so cap it."""
    header = headers.get("retry-after", "")
    if header.isdecimal():
        return float(header)
    try:
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
