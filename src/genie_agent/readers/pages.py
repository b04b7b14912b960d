"""A web page as Markdown, and a text file as text."""

import codecs
import contextlib
import re
from typing import Any
from urllib.parse import urljoin

from genie_agent.core.errors import Refused

_CHARSET = re.compile(rb"""(?i)(?:charset|encoding)\s*=\s*["']?([\w-]{1,20})""")
_TEXT_TYPES = re.compile(r"^$|^text/|json|xml|javascript|toml|yaml|x-sh|octet-stream")
# Python knows other codecs too, some slow and some not for text.
_WEB_CODECS = ("utf-8", "iso8859", "cp125", "koi8", "shift_jis", "euc_", "gb", "big5")
_HIDDEN = ["script", "style", "nav", "footer", "svg", "template", "select", "img", "video"]
# A short link can resolve to a long one, so their number and length are bounded.
_LINKS, _LINK_LENGTH = 2000, 500
# Stands for a code block while the rest is converted. No page holds it: the parser drops NULs.
_CODE = re.compile(r"\n{0,2}\0(\d+)\0\n{0,2}")


def page_text(body: bytes, content_type: str, url: str, fragment: str = "") -> bytes:
    """In UTF-8. With a `fragment` that the page has, the text starts there."""
    kind = content_type.lower().partition(";")[0].strip()
    text = _decoded(body, content_type.lower()) if _TEXT_TYPES.search(kind) else "\0"
    if "\0" in text[:1024]:
        raise Refused("type", "That is not text. Only web pages and text files can be read.")
    if "html" in kind or (not kind and text.lstrip().startswith("<")):
        text = _markdown(text.replace("\0", ""), url, fragment)
    return text.encode(errors="replace")


def _decoded(body: bytes, content_type: str) -> str:
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", errors="replace")
    codec, start = "utf-8-sig", body[:1024] if "ml" in content_type else b""
    declared = _CHARSET.search(content_type.encode() + b" " + start)
    with contextlib.suppress(LookupError):
        if declared and not body.startswith(codecs.BOM_UTF8):
            name = codecs.lookup(declared[1].decode()).name
            codec = name if name.startswith(_WEB_CODECS) else codec
    return body.decode(codec, errors="replace")


def _markdown(html: str, url: str, fragment: str) -> str:
    # Imported here, in the child, so that root does not carry them.
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "lxml")
    if fragment and (start := page.find(id=fragment) or page.find("a", attrs={"name": fragment})):
        for element in (start, *start.parents):
            while element.parent and element.parent.contents[0] is not element:
                element.parent.contents[0].extract()
    for element in page(_HIDDEN):
        element.extract()
    _resolve_links(page, url)
    blocks = _take_code(page)
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        strip=["b", "i"],
        table_infer_header=True,
        escape_asterisks=False,
        escape_underscores=False,
    )
    try:
        text = converter.convert_soup(page)
    except RecursionError:  # Tags that are never closed nest ever deeper.
        text = page.get_text(" ")
    return _CODE.sub(lambda found: blocks[int(found[1])], text).strip()


def _resolve_links(page: Any, url: str) -> None:
    left = _LINKS
    for link in page("a"):
        written, link.attrs = link.get("href", "#"), {}
        if left and not written.startswith("#"):
            with contextlib.suppress(ValueError):
                whole = urljoin(url, written.strip())
                if whole.startswith(("http://", "https://")) and len(whole) <= _LINK_LENGTH:
                    link["href"], left = whole, left - 1


def _take_code(page: Any) -> list[str]:
    """In a list, a quote or a table, the converter would indent a block or join its lines."""
    blocks: list[str] = []
    for block in [each for each in page("pre") if not each.find_parent("pre")]:
        for line_break in block("br"):
            line_break.replace_with("\n")
        for line in block("div"):  # Some highlighters give each line one.
            line.append("" if line.get_text().endswith("\n") else "\n")
        code = block.get_text().removeprefix("\n").removesuffix("\n")
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
        block.name, block.string = "p", f"\0{len(blocks)}\0"
        blocks.append(f"\n\n{fence}\n{code}\n{fence}\n\n")
    return blocks
