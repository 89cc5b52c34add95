"""The bounds of `bounded_cache`."""

import weakref

import pytest

from aggregator.core.cache import bounded_cache


def record_misses(arguments, **options):
    misses = []

    @bounded_cache(**options)
    def convert_to_text(value):
        misses.append(value)
        return str(value)

    assert list(map(convert_to_text, arguments)) == list(map(str, arguments))
    return misses


def test_repeated_argument_is_computed_once():
    assert record_misses("aba") == ["a", "b"]


def test_max_entries_evicts_least_recently_used_entry():
    assert record_misses("abacab", max_entries=2) == ["a", "b", "c", "b"]


@pytest.mark.parametrize("large_argument", ["b" * 10, b"b" * 10, ("b" * 5, ("b" * 5,)), 10**10])
def test_exceeding_max_size_clears_cache(large_argument):
    assert record_misses(["a", large_argument, "a", "a", large_argument], max_size=10) == [
        "a",
        large_argument,
        "a",
        large_argument,
    ]


def test_key_allows_unhashable_arguments():
    assert record_misses([["a"], ["b"], ["a"]], key=tuple) == [["a"], ["b"]]


def test_none_key_bypasses_cache():
    assert record_misses("aa", key=lambda _: None) == ["a", "a"]


@pytest.mark.parametrize("key", [None, str])
def test_discarded_cache_frees_results_without_garbage_collection(key):
    cached = bounded_cache(key=key)(lambda text: {text})
    result = weakref.ref(cached("a"))
    assert result() == {"a"}
    del cached
    assert result() is None


@pytest.mark.parametrize("key", [None, str])
def test_cache_clear_discards_results(key):
    cached = bounded_cache(key=key)(lambda text: {text})
    result = cached("a")
    assert cached("a") is result
    cached.cache_clear()
    assert cached("a") is not result
