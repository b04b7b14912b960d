from collections.abc import Iterator

from pydantic import Field

from genie_agent.core.text import printable
from genie_agent.root.browse import lines_of
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext


class Arguments(InTree):
    path: str
    first_line: int = Field(1, description="Negative counts from the end")


async def read(context: ToolContext, arguments: Arguments) -> Outcome:
    browser = context.browser(arguments.tree)

    def numbered() -> Iterator[str]:
        lines, first = lines_of(browser.text(arguments.path)), arguments.first_line
        first = max(first if first >= 0 else len(lines) + first + 1, 1)
        for number, line in enumerate(lines[first - 1 :], first):
            yield f"{number}: {printable(line)}"

    return await context.listing(numbered(), "The file ends before that.", "go on with first_line")


TOOL = Tool("read", "Read one of the asker's files.", Arguments, read, progress="Reading a file")
