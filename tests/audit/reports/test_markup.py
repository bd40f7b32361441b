import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from recap.audit.reports.blocks import Grid, Heading, Items, Paragraph, Span
from recap.audit.reports.markdown import to_markdown
from recap.audit.reports.term import to_term

PIECES = [
    "<script>",
    "[bold]",
    "[a](b)",
    "![a](b)",
    "`",
    "**",
    "_",
    "|",
    "\\",
    "&amp;",
    "# ",
    "- ",
    "1. ",
]
PIECES += ["> ", "~~", "x", " ", "{{ x }}", "=cmd()", "---", "猫"]
users_text = (
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5)
    .map("".join)
    .map(str.strip)
    .filter(bool)
)


def everywhere(text):
    return [Heading(["in ", text]), Paragraph(text), Items([text]), Grid(["h"], [[text]])]


@pytest.mark.parametrize("style", ["plain", "code"])
@given(users_text)
def test_text_stays_text_in_markdown(style, text):
    page = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(to_markdown(everywhere(Span(text, style))))
    )
    assert set(re.findall(r"</?(\w+)", page)) <= {
        "h2",
        "p",
        "ul",
        "li",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    shown = [line for line in html.unescape(re.sub("<.*?>", "", page)).split("\n") if line]
    assert shown == [f"in {text}", text, text, "h", text]


@given(users_text)
def test_text_stays_text_in_a_terminal(text):
    assert to_term(everywhere(text)).count(text) >= 4


def test_escape_codes_are_shown_and_only_ours_are_sent():
    blocks = everywhere(Span("\x1b[2J\x9b", "bad"))
    assert "\x1b" not in to_term(blocks) + to_markdown(blocks)
    coloured = to_term(blocks, color=True)
    assert "\\x1b[2J\\x9b" in coloured and "\x1b[1;31m" in coloured and "\x1b[2J" not in coloured
