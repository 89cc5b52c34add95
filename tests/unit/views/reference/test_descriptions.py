"""Descriptions are formatted as HTML, with their own markup escaped."""

import pytest
from hypothesis import given, settings

from aggregator.views.reference.descriptions.parse import MAX_PARSED_LENGTH
from aggregator.views.reference.descriptions.to_html import render_description_html
from tests.harness.pages import DESCRIPTION_STRATEGY, ParsedPage, assert_safely_rendered

WRAPPED_LINE = "This line of a source comment was wrapped by its author at"
LINK_HTML = (
    '<a href="https://example.com/a_b?c=1&amp;d" rel="nofollow noreferrer">https://example.com/a_b?c=1&amp;d</a>'
)


@pytest.mark.parametrize(
    ("description", "expected_html"),
    [
        ("Set `<name>` or <name>.", "<p>Set <code>&lt;name&gt;</code> or &lt;name&gt;.</p>"),
        (r"*.a.* or _b_ or __c__ or \d", r"<p>*.a.* or _b_ or __c__ or \d</p>"),
        ("See https://example.com/a_b?c=1&d.", f"<p>See {LINK_HTML}.</p>"),
        ("![a](https://example.com/a_b?c=1&d)", f"<p>![a]({LINK_HTML})</p>"),
        ("[a](javascript:b) ftp://c", "<p>[a](javascript:b) ftp://c</p>"),
        ("# A\nB\n===\n- c", "<p># A<br>B<br>===</p><ul><li><p>c</p></li></ul>"),
        (
            f"Modes:\n* {WRAPPED_LINE}\nits end\n* b\nAfter.",
            f"<p>Modes:</p><ul><li><p>{WRAPPED_LINE} its end</p></li><li><p>b</p></li></ul><p>After.</p>",
        ),
        ("Steps:\n\n  2. a\n  3. b", '<p>Steps:</p><ol start="2"><li><p>a</p></li><li><p>b</p></li></ol>'),
        ("Like:\n  a:\n    b: 1\nSo.", "<p>Like:</p><pre>a:&#10;  b: 1</pre><p>So.</p>"),
        ("```yaml\na: <b>\n```", "<pre>a: &lt;b&gt;</pre>"),
        (
            "| A | B |\n| `c` | d |",
            "<table><tr><th>A</th><th>B</th></tr><tr><td><code>c</code></td><td>d</td></tr></table>",
        ),
        ("A | B\n--|--\nc | d", "<table><tr><th>A</th><th>B</th></tr><tr><td>c</td><td>d</td></tr></table>"),
        ("| A |\n|---|\n| b | lost |", "<pre>| A |&#10;|---|&#10;| b | lost |</pre>"),
    ],
)
def test_description_renders_expected_html(description, expected_html):
    assert render_description_html(description) == expected_html


@settings(max_examples=500)
@given(DESCRIPTION_STRATEGY)
def test_any_description_is_escaped(description):
    assert_safely_rendered(render_description_html(description), description)


@pytest.mark.parametrize("fragment", ["- ", "`a ``", "| a |\n", "```\n", "  a:\n", "https://a(", "\n \n ", "1. a\n   "])
@pytest.mark.parametrize("length", [MAX_PARSED_LENGTH - 10, 10 * MAX_PARSED_LENGTH])
def test_long_description_is_not_truncated(fragment, length):
    assert ParsedPage(render_description_html(f"{fragment * (length // len(fragment))} end")).text.endswith("end")
