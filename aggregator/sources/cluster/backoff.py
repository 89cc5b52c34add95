"""Exponential backoff for retries."""

import random

_INITIAL_DELAY_SECONDS = 0.2
_MAX_DELAY_SECONDS = 8.0
_MAX_RETRY_AFTER_SECONDS = 300.0


class Backoff:
    """Double the delay after each failure, up to _MAX_DELAY_SECONDS."""

    def __init__(self) -> None:
        self._base_delay = _INITIAL_DELAY_SECONDS

    def reset(self) -> None:
        """Reset the delay to its initial value after a success."""
        self._base_delay = _INITIAL_DELAY_SECONDS

    def compute_next_delay(self, retry_after: float = 0) -> float:
        """Return the next delay in seconds, plus `retry_after`. Jitter keeps replicas from retrying together."""
        delay = self._base_delay * random.uniform(0.5, 1)
        self._base_delay = min(self._base_delay * 2, _MAX_DELAY_SECONDS)
        return min(retry_after, _MAX_RETRY_AFTER_SECONDS) + delay
