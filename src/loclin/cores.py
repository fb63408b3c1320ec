"""How many cores this process may use, which can be far fewer than the machine has."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def all_cores() -> int:
    """Return the least of the CPU affinity, a container's quota and a joblib worker's share."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1, *cpu_quotas()]
    # joblib sets it in each worker. OMP_NUM_THREADS is often set only to limit other libraries.
    with contextlib.suppress(KeyError, ValueError):
        limits.append(int(os.environ["NUMBA_NUM_THREADS"]))
    return max(1, min(limits))


@functools.cache
def cpu_quotas(root: Path = Path("/")) -> tuple[int, ...]:
    """Read the quotas of this process's control groups, in cores. joblib is slow to import."""
    quotas = []
    for folder in _control_groups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with contextlib.suppress(OSError, ValueError):  # no limit is "max", or else -1
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0 and period > 0:
                    quotas.append(math.ceil(quota / period))
    return tuple(quotas)


def _control_groups(root: Path) -> Iterator[Path]:
    """Yield each group's folders up to the root, where a container sees its own group."""
    with contextlib.suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                top = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                group = PurePosixPath(path.lstrip("/"))
                yield from (top / each for each in (group, *group.parents))
