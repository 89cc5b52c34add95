"""Library errors name parameters, and the CLI replaces them with option names."""

import pytest

import aggregator
from aggregator.core.errors import to_option_names


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`keep_names` or `since`", "--keep-names or --since"),
        ("Leave out `builtins=False`", "Leave out --no-builtins"),
        ("missing required field `kind`, since", "missing required field `kind`, since"),
    ],
)
def test_to_option_names_replaces_only_marked_parameters(message, expected):
    assert to_option_names(message) == expected


def test_invalid_keep_names_raises_input_error_naming_parameter():
    with pytest.raises(aggregator.InputError, match="`keep_names` is an empty path") as raised:
        aggregator.load(demo=True).render("client", keep_names="")
    assert isinstance(raised.value, aggregator.RenderError)
