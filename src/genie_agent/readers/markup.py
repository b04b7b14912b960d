"""Markdown as Matrix HTML and as plain text, neither able to ping anyone or load anything."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token

_TAGS = {
    *("a", "blockquote", "br", "code", "del", "em", "hr", "li", "ol", "p", "pre", "strong", "ul"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "tbody", "td", "th", "thead", "tr"),
}
_ATTRIBUTES = {"a": {"href"}, "code": {"class"}, "ol": {"start"}}
_CLEANER = nh3.Cleaner(
    tags=_TAGS, attributes=_ATTRIBUTES, url_schemes={"http", "https"}, link_rel=None
)
_WEB = re.compile(r"(?i)https?://")
# Clients show links to matrix.to, and to their own web app's user pages, as pills.
_PILL = re.compile(r"(?i)matrix\.to\b|#/(?:user/|room/)?[@#!]")
# Clients and servers that predate `m.mentions` look for these in the text.
_SIGNAL = re.compile(r"(?i)(?<=@)(?=room)|(?<=matrix)(?=\.to\b|:(?:u|r|roomid)/)")
_WORD_JOINER = "\u2060"
_MARK = re.compile(r"[\n\r!#$%&*+:<=>@[\\\]^_`{}~-]|\d[.)]")
_IN_TABLE = re.compile(r"(<table>|</?(?:thead|tbody|tr)>|</t[dh]>)\n")
_LIGHT_LENGTH, _LIGHT_MARKS = 16_000, 1000


def is_light(texts: list[str]) -> bool:
    """Whether no shape of these could take more than a few milliseconds, so that no child is due.

    The parser stops only at marks, and fills each row of a table up to the width of its head.
    """
    whole = "\n".join(texts)
    cells = whole.count("|") * whole.count("\n")
    return len(whole) <= _LIGHT_LENGTH and len(_MARK.findall(whole)) + cells <= _LIGHT_MARKS


def to_html(texts: list[str]) -> list[str]:
    return [_with_tight_tables(_CLEANER.clean(_PARSER.render(text))).strip() for text in texts]


def to_inline_html(markdown: str) -> str:
    return _CLEANER.clean(_PARSER.renderInline(markdown)).strip()


def defused(text: str) -> str:
    """It looks the same."""
    return _SIGNAL.sub(_WORD_JOINER, text)


def _with_tight_tables(html: str) -> str:
    """Hydrogen crashes on a table with text between its tags, or without a body."""
    tight = _IN_TABLE.sub(r"\1", html)
    return tight.replace("</thead></table>", "</thead><tbody></tbody></table>")


def _text(_renderer: Any, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    return escape(defused(tokens[index].content), quote=False)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_WEB.match(url)) and not _PILL.search(unquote(url))


_PARSER = _Parser("commonmark", {"html": False, "breaks": True, "xhtmlOut": False})
# A reference used many times would make the HTML grow with the square of the text.
_PARSER.enable(["table", "strikethrough"]).disable(["image", "reference"])
_PARSER.add_render_rule("text", _text)
_PARSER.add_render_rule("s_open", lambda *_: "<del>")
_PARSER.add_render_rule("s_close", lambda *_: "</del>")
