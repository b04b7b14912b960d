"""Third parties' text on its way to tier 1: redacted whole, cut to one page, then screened."""

from dataclasses import replace

from genie_agent.readers.paging import one_page
from genie_agent.root.toolkit import Outcome, ToolContext, ToolError

_FOOTER_SIZE = 100


async def screened_page(context: ToolContext, text: str, number: int) -> Outcome:
    parts, sender = context.parts, context.history.sender
    size = parts.config.limits.tool_output_size - _FOOTER_SIZE
    text, pages = await parts.readers.run(
        one_page, text, parts.redactor, size, number, doing="Reading the text", sender=sender
    )
    if not pages:
        raise ToolError("There is no text there. The page may need JavaScript.")
    if number > pages:
        raise ToolError(f"The last page is {pages}.")
    page = await context.screened(text)
    return replace(page, text=page.text + (f"\n[page {number} of {pages}]" if pages > 1 else ""))
