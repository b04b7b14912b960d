import contextlib
import os
from collections.abc import Iterator

import re2
from pydantic import Field

from genie_agent.root.browse import BadPath, lines_of
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext, ToolError

_LINE_SIZE = 300


class Arguments(InTree):
    pattern: str = Field(max_length=500, description="A regular expression")
    path: str = "."


async def grep(context: ToolContext, arguments: Arguments) -> Outcome:
    browser = context.browser(arguments.tree)
    options = re2.Options()
    options.log_errors = False  # It would print the pattern.
    try:
        pattern = re2.compile(f"(?m){arguments.pattern}".encode(), options)
    except re2.error:
        raise ToolError("That is not a valid RE2 expression. Escape any of ()[]{}*+?.") from None

    def may_match(path: str) -> bool:
        """Spares most files the redactor and the splitting into lines."""
        file = f"{browser.top}/{path}"
        if os.path.islink(file):
            return False
        with open(file, "rb", buffering=0) as stream:
            return pattern.search(stream.read().replace(b"\r\n", b"\n")) is not None

    def matches() -> Iterator[str]:
        for path in filter(may_match, browser.files(arguments.path)):
            with contextlib.suppress(BadPath):  # A binary file.
                for number, line in enumerate(lines_of(browser.text(path)), 1):
                    if pattern.search(line.encode()):
                        yield f"{path}:{number}: {line.strip()[:_LINE_SIZE]}"

    return await context.listing(matches(), "No line matches.", "narrow the pattern or the path")


TOOL = Tool("grep", "Search the asker's files.", Arguments, grep, progress="Searching the files")
