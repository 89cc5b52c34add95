"""`find_matching_string`, checked against an exhaustive RE2 search over short strings."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aggregator.admission.examples.patterns import find_matching_string
from aggregator.schema.regex import matches_pattern

SHORT_STRINGS = ["".join(letters) for length in range(4) for letters in product("abA0-\n", repeat=length)]
_SUBPATTERNS = st.recursive(
    st.sampled_from(["a", "b", "[ab]", "[^a]", r"\d", ".", "^", "$", "(?i:a)", ""]),
    lambda child_strategy: (
        st.builds("({}{}{})".format, child_strategy, st.sampled_from(["", "|"]), child_strategy)
        | st.builds("({}){}".format, child_strategy, st.sampled_from(["*", "+", "?", "{2}", "{1,2}", "{2,}"]))
    ),
    max_leaves=4,
)
_PATTERNS = _SUBPATTERNS | _SUBPATTERNS.map("^{}$".format)


@given(_PATTERNS, _PATTERNS, st.integers(0, 2))
def test_find_matching_string_returns_shortest_match_if_any_exists(required_pattern, excluded_pattern, min_length):
    def is_solution(text):
        return (
            len(text) >= min_length
            and matches_pattern(required_pattern, text)
            and not matches_pattern(excluded_pattern, text)
        )

    result, shortest_solution = (
        find_matching_string(required_pattern, excluded_pattern, min_length),
        next(filter(is_solution, SHORT_STRINGS), None),
    )
    assert result.is_exact
    assert result.text is None or is_solution(result.text)
    assert shortest_solution is None or len(result.text) <= len(shortest_solution)


@pytest.mark.parametrize(
    "pattern", [r"^\pL+$", r"^a\b", "(?m)^a$", "^[à-ü]$", "^((a{30}){30}|(b{30}){30}){1,}(a|b)*a.{20}$", "("]
)
def test_unsupported_or_oversized_pattern_yields_inexact_result(pattern):
    assert not find_matching_string(pattern, pattern).is_exact
