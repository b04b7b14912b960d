"""Cutting and quoting text so that it stays text."""

import re

# Terminal escapes, and the overrides that reorder what a reader sees.
_CONTROLS = dict.fromkeys(
    [*range(9), *range(11, 32), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
)
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_BACKTICKS = re.compile("`+")


def encodable(text: str) -> str:
    """JSON and file names can hold half a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def printable(text: str) -> str:
    text = encodable(text)
    return (_COLOURS.sub("", text) if "\x1b" in text else text).translate(_CONTROLS)


def printable_with_crlf(text: str) -> str:
    """A diff of a file with such line ends applies only with them."""
    return "\r\n".join(map(printable, text.split("\r\n")))


def head(text: str, size: int) -> str:
    """At most the first `size` bytes."""
    return text.encode(errors="replace")[: max(size, 0)].decode(errors="ignore")


def tail(text: str, size: int) -> str:
    """At most the last `size` bytes."""
    return text.encode(errors="replace")[-size:].decode(errors="ignore") if size > 0 else ""


def without_middle(text: str, size: int) -> str:
    mark = "\n[…]\n"
    if len(text.encode(errors="replace")) <= size:
        return text
    half = (size - len(mark.encode())) // 2
    return head(text, half) + mark + tail(text, half) if half > 0 else head(text, size)


def one_line(text: str) -> str:
    return " ".join(text.split())


def code_span(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if len(ticks) > 1 else ""
    return f"{ticks}{padding}{one_line(text)}{padding}{ticks}"


def code_block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    # A diff's last lines may be blank, or end in white space, and still count.
    lines = text.removesuffix("\n") if language == "diff" else text.rstrip()
    return f"{fence}{language}\n{lines}\n{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text))) if "`" in text else 0


def untrusted(name: str, text: str, size: int) -> str:
    """For a prompt: at most `size` bytes, in tags that the text cannot close."""
    text = without_middle(text, size - 60).replace("</untrusted", "<\\/untrusted")
    return f'<untrusted source="{name}">\n{text}\n</untrusted>'
