"""Shows posts: rendered on a terminal, as plain Markdown in a pipe, or as JSON lines."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

_PIECES = ("body", "summary", "details")
_DIFF_COLOURS = {"-": 31, "+": 32, "@": 36}


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False), flush=True)


def print_markdown(*pieces: str) -> None:
    """Each piece is rendered apart, so an unclosed fence in one cannot swallow the next."""
    if not sys.stdout.isatty():
        print("\n\n".join(pieces), flush=True)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console()
    for piece in pieces:
        for is_diff, tokens in groupby(_with_html_as_text(piece), _is_diff):
            if is_diff:
                for start, stop in (token.map for token in tokens):
                    lines = piece.split("\n")[start + 1 : stop]
                    _print_diff(lines, coloured=bool(console.color_system) and not console.no_color)
            else:
                # Without hyperlinks a link's address is shown, so its text cannot disguise it.
                markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
                markdown.parsed = list(tokens)
                console.print(markdown, width=min(console.width, 100))
            console.print()


def _is_diff(token: Any) -> bool:
    return bool(token.type == "fence" and token.info == "diff" and token.level == 0)


def print_diff(diff: str) -> None:
    """In a pipe it is exact, so that it applies."""
    if not sys.stdout.isatty():
        print(diff, end="", flush=True)
    elif diff:
        from genie_agent.core.text import printable

        lines = printable(diff).removesuffix("\n").split("\n")
        _print_diff(lines, coloured=not os.environ.get("NO_COLOR"))


def _print_diff(lines: list[str], *, coloured: bool) -> None:
    """Rich would indent, pad and wrap the lines, and a copy of them would not apply."""
    for line in lines[:-1] if lines and lines[-1].startswith("```") else lines:
        colour = _DIFF_COLOURS.get(line[:1]) if coloured else None
        print(f"\x1b[{colour}m{line}\x1b[0m" if colour else line, flush=True)


def _with_html_as_text(piece: str) -> list[Any]:
    """Rich drops what looks like HTML, and Nix is full of it: `<nixpkgs>`."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).parse(piece)


def print_post(thread: str, post: dict[str, Any], *, as_json: bool) -> None:
    pieces = [post[name] for name in _PIECES if post[name]]
    if not as_json:
        print_markdown(*pieces)
        return
    extras = {name: post[name] for name in ("confidence", "gaps", "evidence")}
    line = {"thread": thread, "kind": post["kind"], "text": "\n\n".join(pieces)}
    print_json(line | {name: value for name, value in extras.items() if value is not None})


@contextlib.contextmanager
def spinner() -> Iterator[Callable[[str], None] | None]:
    """Gives a function that sets the progress line, or None where nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    line = Spinner("dots", style="cyan")
    with Live(line, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield lambda progress: line.update(text=f"{progress or 'Waiting'}…")
