"""A memoizing decorator for functions of user input, bounded in entry count and in size."""

import weakref
from collections.abc import Callable, Hashable
from functools import lru_cache, update_wrapper
from typing import Any, Protocol, cast

from aggregator.core.limits import MIB


class CachedFunction[**Arguments, Result](Protocol):
    """A function that `bounded_cache` has decorated."""

    cache_clear: Callable[[], None]

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        """Return the cached result, or call the function."""


class _CacheDecorator(Protocol):
    def __call__[**Arguments, Result](self, function: Callable[Arguments, Result]) -> CachedFunction[Arguments, Result]:
        """Return `function` wrapped in a new cache."""


def bounded_cache(
    max_entries: int = 4096, *, max_size: int = 2 * MIB, key: Callable[..., Hashable] | None = None
) -> _CacheDecorator:
    """Return a thread-safe decorator like `functools.lru_cache` that also bounds the total size of the keys.

    The cache is cleared when the keys added since it was last cleared exceed `max_size` characters or bytes. It thus
    holds at most `max_size`, or one larger entry. Results are assumed to be proportional to their keys.

    By default the arguments are the key, and a hit runs no Python code. For unhashable arguments, `key` computes the
    key from them, or returns None to bypass the cache. The function then takes positional arguments only.
    """

    def decorate[**Arguments, Result](function: Callable[Arguments, Result]) -> CachedFunction[Arguments, Result]:
        if key is None:
            cached = _build_cache(function, max_entries, max_size)
        else:
            cached = _build_keyed_cache(function, key, max_entries, max_size)
        return cast("CachedFunction[Arguments, Result]", update_wrapper(cached, function))

    return decorate


def _build_cache[Result](function: Callable[..., Result], max_entries: int, max_size: int) -> Callable[..., Result]:
    total_size = 0

    @lru_cache(maxsize=max_entries)
    def cached(*arguments: Any, **keywords: Any) -> Result:
        nonlocal total_size
        result = function(*arguments, **keywords)
        key_size = _get_key_size((*arguments, *keywords.values()))
        total_size += key_size
        if total_size > max_size:
            cache.cache_clear()
            total_size = key_size
        return result

    cache = weakref.proxy(cached)  # A reference cycle would keep a discarded cache until the next garbage collection.
    return cached


def _build_keyed_cache[Result](
    function: Callable[..., Result], get_key: Callable[..., Hashable], max_entries: int, max_size: int
) -> Callable[..., Result]:
    get_entry: Callable[[Hashable], list[Result]] = _build_cache(lambda _key: [], max_entries, max_size)

    def cached(*arguments: Any) -> Result:
        if (key := get_key(*arguments)) is None:
            return function(*arguments)
        if not (entry := get_entry(key)):
            entry.append(function(*arguments))
        return entry[0]

    return update_wrapper(cached, get_entry, assigned=["cache_clear"], updated=[])


def _get_key_size(values: tuple[object, ...]) -> int:
    size = 0
    for value in values:
        if isinstance(value, (str, bytes)):
            size += len(value)
        else:
            size += _get_key_size(value) if isinstance(value, tuple) else len(repr(value))
    return size
