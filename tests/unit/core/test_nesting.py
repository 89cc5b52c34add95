import json

import pytest

from aggregator.core.nesting import NestingError, count_values_by_level, decode_bounded


@pytest.mark.parametrize("text", ["", "[" * 500, "]" * 500, "\\", '"[', '\\"]', "\\\\"])
def test_brackets_and_escapes_in_strings_do_not_affect_depth(text):
    def build_json(depth):
        return (f"[{json.dumps(text)}," * depth + "1" + "]" * depth).encode()

    assert decode_bounded(build_json(400))[0] == text
    with pytest.raises(NestingError):
        decode_bounded(build_json(401))


def test_values_are_counted_by_level():
    assert list(count_values_by_level({"a": [1, {}, [None]], "b": "text"})) == [1, 2, 3, 1]
