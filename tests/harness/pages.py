"""Renders reference pages in process and parses their HTML."""

import posixpath
import re
from html.parser import HTMLParser

from hypothesis import strategies as st

from aggregator.views.reference.site import ReferenceSite
from aggregator.views.view import ViewOptions
from tests.builders.crds import build_catalog, make_crd, render_view

_MARKUP_FRAGMENTS = (
    "<b>", "</p>", "<script>alert(1)</script>", "<!--", "<div>", "&amp;", "&#60;", "<https://example.com>",
    "*", "**", "_", "__", "`", "``", "```", "~~", "[a](b)", "![a](b)", "[a]: b", "{{ a }}", "{: .a }", "\\", "|",
    "\n", "\n\n", "\n    ", " ", "# ", "> ", "- ", "+ ", "1. ", "2) ", "---", "===", ":-", "a", "b_c", '"', "'", "窯",
)  # fmt: skip
MARKUP_STRATEGY = st.lists(st.sampled_from(_MARKUP_FRAGMENTS), min_size=1, max_size=8).map("".join)
"""Strings that HTML or Markdown would interpret as markup."""

_BLOCK_FRAGMENTS = (
    "\n- ", "\n  - ", "\n1. ", "\n3. ", "\n```\n", "\n```yaml\n", "\n| a | b |", "\n|---|---|", "\n\t", ":\n  ",
    "`a|b`", "`<i>`", "`a\\`", "https://example.com/a_b_", "http://example.com/?a=1&b=2", "[a](https://example.com)",
    "javascript:alert(1)", "<img src=https://example.com/a.png>", "<name>", "*.example.*", "word ",
)  # fmt: skip
DESCRIPTION_STRATEGY = st.lists(
    st.sampled_from(_MARKUP_FRAGMENTS) | st.sampled_from(_BLOCK_FRAGMENTS), min_size=1, max_size=14
).map("".join)
"""Like `MARKUP_STRATEGY`, mixed with lists, tables, code and URLs."""
_SAFE_TAGS = {"p", "br", "code", "pre", "ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td", "a"}


def assert_safely_rendered(html, description):
    """Assert that `html` has every word of `description`, only safe elements, and only links labeled with their URL."""
    page = ParsedPage(html)
    assert set(page.tags) <= _SAFE_TAGS
    assert set(page.attributes) <= {"href", "rel", "start", "class"}
    assert all(url == label and re.match("https?://", url) for url, label in page.links)
    # Ignore digits, which can become list markers, and the info string of a code fence.
    rendered_text, source_text = (
        re.sub(r"[\W\d_]|yaml", "", text) for text in (page.text, re.sub(r"(?m)```+ *[^\s`]+ *$", "", description))
    )
    assert _is_subsequence(source_text, rendered_text)


def _is_subsequence(candidate, sequence):
    remaining = iter(sequence)
    return all(character in remaining for character in candidate)


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.urls, self._text_chunks, self._open_div_ids = [], [], [], [], []
        self.field_texts, self.attributes, self.links, self._current_link = {}, [], [], None
        self.feed(html)
        self.close()
        self.text = " ".join("".join(self._text_chunks).split())
        self.field_texts = {name: " ".join(" ".join(chunks).split()) for name, chunks in self.field_texts.items()}

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.append(tag)
        self.ids += [attributes["id"]] if "id" in attributes else []
        self.urls += [attributes[name] for name in ("href", "src") if name in attributes]
        self.attributes += attributes
        if tag == "a" and "href" in attributes:
            self._current_link = [attributes["href"], ""]
            self.links.append(self._current_link)
        if tag == "div":
            self._open_div_ids.append(attributes.get("id") or (self._open_div_ids[-1] if self._open_div_ids else None))

    def handle_endtag(self, tag):
        if tag == "a":
            self._current_link = None
        if tag == "div":
            self._open_div_ids.pop()

    def handle_data(self, data):
        self._text_chunks.append(data)
        if self._current_link:
            self._current_link[1] += data
        if self._open_div_ids:
            self.field_texts.setdefault(self._open_div_ids[-1], []).append(data)


def render_widget_page(schema, suffix="html"):
    site = ReferenceSite(build_catalog(make_crd(schema=schema)).get_snapshot(), suffix)
    return site.find_file(f"example.com/v1/widgets.{suffix}").get_body().read().decode()


def render_site_files(format_name, snapshot, **options):
    """Return the text of each file of an exported site, even if `snapshot` has errors."""
    documents = render_view(format_name, snapshot, options=ViewOptions(**options))
    return {name: document.get_body().read().decode() for name, document in documents.items()}


def assert_no_dead_links(files):
    """Assert that every internal link in `files` resolves, and return the link count."""
    pages = {name: ParsedPage(text) for name, text in files.items() if name.endswith((".html", ".md"))}
    link_count = 0
    for name, page in pages.items():
        assert len(page.ids) == len(set(page.ids))
        for url in page.urls + re.findall(r"(?<!\\)\]\(([^)]+)\)", files[name] * name.endswith(".md")):
            if re.match("https?://", url):
                continue  # an external link in a description
            path, _, anchor = url.partition("#")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), path)) if path else name
            assert target in files, (name, url)
            assert not anchor or anchor in pages[target].ids, (name, url)
            link_count += 1
    return link_count
