"""How many threads the encoder may use.

onnxruntime starts one for each core of the machine. In a container that may use two of 64, those threads spend its
quota in a moment, and the whole process is then stopped until the next period.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from langgraph_trimemory.errors import InvalidInputError

THREADS_VARIABLE = "TRIMEMORY_ENCODER_THREADS"

_MOST_THREADS = 1024


def encoder_threads(root: Path = Path("/")) -> int | None:
    """Return TRIMEMORY_ENCODER_THREADS, or else the CPUs that this process is limited to, or None if it has all."""
    chosen = os.environ.get(THREADS_VARIABLE, "").strip()
    if chosen:
        if not (chosen.isdecimal() and len(chosen) < 10 and 0 < int(chosen) <= _MOST_THREADS):
            raise InvalidInputError(
                f"{THREADS_VARIABLE} must be a whole number from 1 to {_MOST_THREADS:,}, not {chosen[:60]!r}."
            )
        return int(chosen)
    machine = os.cpu_count() or 1
    limits = [machine, *_quotas(root)]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    return min(limits) if min(limits) < machine else None


def _quotas(root: Path) -> Iterator[int]:
    """Yield the quota, in whole CPUs, of each control group that this process is in and that has one."""
    for folder in _control_groups(root):
        with suppress(OSError, ValueError):  # it has no such file, or its quota is "max"
            if (folder / "cpu.max").exists():
                quota, period = map(int, (folder / "cpu.max").read_text().split())
            else:  # version 1, where -1 stands for no quota
                quota = int((folder / "cpu.cfs_quota_us").read_text())
                period = int((folder / "cpu.cfs_period_us").read_text())
            if quota > 0:
                yield math.ceil(quota / period)


def _control_groups(root: Path) -> Iterator[Path]:
    """Yield the folder of this process's group, and of each above it. A container often sees only the topmost."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # it is not Linux
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            path = Path(group.lstrip("/"))
            for each in (path, *path.parents):
                yield root / "sys/fs/cgroup" / ("cpu" if controllers else "") / each
