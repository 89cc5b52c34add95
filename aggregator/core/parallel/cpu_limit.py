"""The number of CPUs that this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
"""For cgroup v2 and v1: the files that together contain the quota and its period."""


def count_usable_cpus(cgroup_directory: Path = _CGROUP_DIRECTORY) -> int:
    """Return the number of CPUs in this process's affinity mask, capped by a container's CPU limit."""
    cpu_count = os.process_cpu_count() or 1
    for names in _QUOTA_FILES:
        # Without a limit, the quota is `max` in v2 and -1 in v1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup_directory / name).read_text() for name in names).split())
            if quota > 0:
                return min(cpu_count, math.ceil(quota / period))
    return cpu_count
