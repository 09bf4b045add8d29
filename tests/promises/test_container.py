"""The default cores and budget fit a container, whose cgroup files are made up here."""

import subprocess
import sys

import pytest

SCRIPT = """
import os, pathlib, sys
from rulevault.options import machine
machine.ROOT, os.sched_getaffinity = pathlib.Path(sys.argv[1]), lambda pid: range(64)
from rulevault.options.engine import Resources
given = Resources(workers=99, memory="8GB")
assert (given.cores, given.memory) == (99, 8 << 30)
print(Resources().cores, Resources().memory >> 20)
"""
V1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n"
V1_QUOTA, V1_PERIOD = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("membership", "files", "cores", "megabytes"),
    [
        (None, {}, 64, 512),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 512),
        ("0::/\n", {"cpu.max": "200000 100000"}, 2, 512),
        ("0::/\n", {"cpu.max": "50000 100000", "memory.max": 256 << 20}, 1, 64),
        ("0::/a/b\n", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "800000 100000"}, 3, 512),
        ("0::/a\n", {"a/memory.high": 1 << 30, "a/memory.max": 4 << 30}, 6, 256),
        (V1, {V1_QUOTA: -1, V1_PERIOD: 1000, "memory/memory.limit_in_bytes": 1 << 62}, 64, 512),
        (V1, {V1_QUOTA: 4000, V1_PERIOD: 1000, "memory/memory.limit_in_bytes": 1 << 30}, 4, 256),
    ],
)
def test_defaults(tmp_path, membership, files, cores, megabytes):
    files = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    out = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], text=True)
    assert out.split() == [str(cores), str(megabytes)]
