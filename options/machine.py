"""The cores and the memory that this process may use, which a container's cgroups can limit."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/")


@functools.cache
def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    visible = len(affinity(0)) if affinity else os.cpu_count() or 1
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([visible, *(-(-quota // period) for quota, period in quotas)])


def memory_limit() -> int:
    """In bytes; `sys.maxsize` if there is none."""
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    return min((n for name in names for (n,) in _limits("memory", name)), default=sys.maxsize)


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for each cgroup that sets them."""
    for folder in _cgroups(controller):
        with suppress(OSError):
            words = [word for name in names for word in (folder / name).read_text().split()]
            if words and all(map(str.isdigit, words)):  # no limit is written as `max` or -1
                yield list(map(int, words))


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, in version 2 or in version 1.

    A container may be told its path on the host, and find its own cgroup at the mount's top.
    """
    with suppress(OSError):
        for line in os.fsdecode((ROOT / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount = ROOT / "sys/fs/cgroup" / (controllers and controller)
                group = Path(path.lstrip("/"))
                yield from (mount / each for each in (group, *group.parents))
