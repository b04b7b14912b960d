"""Outside text, redacted whole and then cut into pages, so that no cut hides a secret."""

from genie_agent.core.redactor import Redactor
from genie_agent.core.text import head, printable


def one_page(text: str, redactor: Redactor, size: int, number: int) -> tuple[str, int]:
    """That page, if there is one, and how many there are."""
    text, pages, start = redactor.redact(printable(text)).strip(), [], 0
    while start < len(text):
        page = head(text[start : start + size], size)
        if start + len(page) < len(text):
            page = page[: page.rfind("\n", len(page) // 2) + 1] or page
        pages.append(page)
        start += len(page)
    return "".join(pages[number - 1 : number]), len(pages)
