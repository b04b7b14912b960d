from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from genie_agent.core.text import code_block, code_span, one_line, without_middle

markup = st.text("`~*<>[]\n a", max_size=30)


@given(markup)
def test_nothing_escapes_a_code_block(text):
    (token,) = MarkdownIt().parse(code_block(text))
    assert token.content == text.rstrip() + "\n"


@given(markup.filter(str.strip))
def test_nothing_escapes_a_code_span(text):
    (token,) = MarkdownIt().parseInline(code_span(text))[0].children
    assert (token.type, token.content) == ("code_inline", one_line(text))


@given(st.text(), st.integers(12, 40))
def test_a_cut_keeps_to_its_size(text, size):
    assert len(without_middle(text, size).encode()) <= size
