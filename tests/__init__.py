import pytest

pytest.register_assert_rewrite("tests.builders", "tests.harness", "tests.tables")
