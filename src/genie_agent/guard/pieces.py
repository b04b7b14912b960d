"""Splits text that is too long for one call, so that the server never has to cut it."""

OVERLAP = 400


def overlapping_pieces(text: str, size: int) -> list[str]:
    """Pieces of at most `size` bytes. Any run of OVERLAP bytes is whole in one of them."""
    data = text.encode()
    # A character that a cut runs through is lost at that end: three bytes at most.
    overlap = OVERLAP + 6
    starts = range(0, max(len(data) - overlap, 1), size - overlap)
    return [data[start : start + size].decode(errors="ignore") for start in starts]
