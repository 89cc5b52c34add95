"""Go regular expressions and sample strings to match them against."""

import re2
from hypothesis import strategies as st

from aggregator.schema.regex import find_pattern_error

_MULTI_CHARACTER_ATOMS = r"""
    \d \D \w \W \s \S \b \B \A \z \. \- \/ \_ \: \n \x41 \x{1F525} \101 \0 \a \v \pL \PL \p{Greek} \p{^Lu}
    [a-k] [^a] [^\n] []a] [^]] [a-] [\d-x] [[:upper:]] [[:^alpha:]_] [[] [a&&b] [\s\S] [^\s\S] [é-λ]
    \Qa.*\E \Q[ \Q\E [+-[:alpha:]] [a~~k] [+--] [--a] [a[k] \p{Cs} a{,2} a{01} (?i) (?-i) (?s) (?m) (?U) (?is-m)
"""
_ATOMS = [*"aksAé🔥.^$-/ {}]\n", *_MULTI_CHARACTER_ATOMS.split()]
_GROUP_TEMPLATES = ["(%s)", "(?:%s)", "(?i:%s)", "(?sm:%s)", "(?P<n>%s)", "(?<m>%s)", "^%s$"]
_QUANTIFIERS = ["*", "+", "?", "*?", "{2}", "{0,1}", "{1,}"]

PATTERN_STRATEGY = st.recursive(
    st.sampled_from(_ATOMS),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=3).map("".join),
        st.tuples(inner, inner).map("|".join),
        st.tuples(inner, st.sampled_from(_QUANTIFIERS)).map("".join),
        st.builds(str.__mod__, st.sampled_from(_GROUP_TEMPLATES), inner),
    ),
    max_leaves=5,
).filter(lambda pattern: not find_pattern_error(pattern))

_CHARACTERS = "aAkKs1_-.[] \n\r\véÉλ🔥\u017f\u212a\u0661\xa0"
SAMPLE_STRINGS = [
    "",
    *_CHARACTERS,
    *(first + second for first in _CHARACTERS for second in "ak\né"),
    "a.*",
    "a{,2}",
    "a\n\n",
]
SAMPLE_STRINGS += ["a\r", "a\r\n", "a\n\r", "a\u2028", "a\nk", "k\na\nk", "a a"]


def find_go_matches(pattern):
    """Return the `SAMPLE_STRINGS` that `pattern` matches in Go."""
    # The prefix starts matches only at character boundaries, as in Go. RE2 also matches \B between a character's bytes.
    compiled = re2.compile(rf"\A(?s:.*?)(?:{pattern}" + r"\E" * (pattern.rfind(r"\Q") > pattern.rfind(r"\E")) + ")")
    return [text for text in SAMPLE_STRINGS if compiled.search(text)]
