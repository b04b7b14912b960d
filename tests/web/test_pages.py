import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genie_agent.core.errors import Refused
from genie_agent.readers.pages import page_text

URL = "https://a.test/manual/page"
PAGE = """<!DOCTYPE html><title>Options</title><style>p { color: red }</style>
<SCRIPT>if (a < b) write("<p>no</p>")</SCRIPT><nav><a href="/">Home</a></nav><!-- <p>no</p> -->
<h2 id="use">Use</h2><p title="a > b">Set   <code>x</code> if 1 < 2 &amp;
see <a href="../faq?a=1&amp;b=2">the FAQ</a>.<svg/>
<pre><code>{
  <span>x</span> = &lt;nixpkgs&gt;;
}
</code></pre><ul><li><p>é</p><li>two</ul><table><tr><th>a<td>b</table>"""
TEXT = """Options

## Use

Set `x` if 1 < 2 &
see [the FAQ](https://a.test/faq?a=1&b=2).

```
{
  x = <nixpkgs>;
}
```

- é
- two

| a | b |
| --- | --- |"""


def read(body, content_type):
    return page_text(body, content_type, URL).decode()


def from_html(page, url, fragment=""):
    return page_text(page.encode(), "text/html", url, fragment).decode()


def test_a_page_keeps_its_words_links_and_code():
    assert from_html(PAGE, URL) == TEXT


def test_a_fragment_starts_the_text_there():
    assert from_html(PAGE, URL, "use").startswith("## Use")
    assert from_html(PAGE, URL, "absent(") == TEXT


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("café".encode("utf-8-sig"), "text/plain; charset=latin-1"),
        ("café".encode("utf-16"), "text/plain"),
        ("café".encode("latin-1"), 'TEXT/PLAIN; Charset="ISO-8859-1"'),
        ("<meta charset=windows-1252>café".encode("latin-1"), "text/html"),
        ("café".encode(), "text/plain; charset=punycode"),
        ("<p>café".encode(), ""),
    ],
)
def test_text_is_read_in_its_own_encoding(body, content_type):
    assert read(body, content_type) == "café"


@pytest.mark.parametrize("content_type", ["image/png", "application/octet-stream"])
def test_binary_files_are_refused(content_type):
    with pytest.raises(Refused, match="not text"):
        read(b"\x89PNG\0", content_type)


CODE = "{\n\ta = ''\n\n\n  ${b} * _c_ | ``` \n'';\n}"


@pytest.mark.parametrize("around", ["", "<ul><li>a<ol><li>", "<blockquote>", "<table><tr><td>"])
def test_a_code_block_is_intact_wherever_it_stands(around):
    marked = CODE.replace("a =", "<a href=/a><b>a</b></a> =")
    assert f"\n````\n{CODE}\n````" in from_html(f"x{around}<pre><code>{marked}</code></pre>", URL)


@pytest.mark.parametrize("piece", ["<a ", "<!--", "<script>", '<a b="', "<div>", "&#1"])
def test_what_is_never_closed_is_still_read(piece):
    assert from_html("start" + piece * 2000, URL).startswith("start")


@settings(deadline=None)
@given(st.binary(), st.sampled_from(["", "\xff\xfe", "<meta charset=gb18030>", "&#xdfff;"]))
def test_any_bytes_give_sound_text_or_are_refused(body, start):
    try:
        text = read(start.encode("latin-1") + body, "text/html")
    except Refused:
        return
    assert text.encode().decode() == text


PIECES = ["<", ">", "a", " href=", '"', "//[", "<pre>", "</pre>", "</a>", "é", "&#xd800;", "\n"]


@settings(deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_markup_leaves_the_text_before_it(markup):
    assert from_html(f"start{markup}", URL).encode().startswith(b"start")
