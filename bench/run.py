"""Runs the benchmark, and prints each target beside its measured value.

The exit status is 1 if a run failed or two programs disagreed. A missed target is only reported.
"""

import argparse
import compileall
import os
import platform
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

from harness import ROOT, Failed, Harness
from inputs import Inputs
from suites import SUITES


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {n:9}{suite.__doc__}" for n, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: all of them")
    Inputs.add_arguments(parser)
    add("--repeat", type=int, default=1, metavar="N", help="report the median of N runs")
    add("--only", default="", metavar="WORD", help="only the jobs with this in their name")
    add("--limit", type=float, default=120, metavar="S", help="stop a peer after S seconds (120)")
    add("--markdown", type=Path, metavar="FILE", help="also write the results to this file")
    given = parser.parse_intermixed_args()
    for name in set(given.suites) - SUITES.keys():
        parser.error(f"There is no suite {name}; choose from {', '.join(SUITES)}.")
    if given.repeat < 1:
        parser.error("--repeat must be 1 or more.")

    harness = Harness(Inputs.of(parser, given), given.repeat, given.only, given.limit)
    report = harness.report
    _byte_compile()
    report.say(f"`python {shlex.join(sys.argv)}`\n\n{_machine()}")
    for name in given.suites or SUITES:
        report.say(f"## {name}\n\n{SUITES[name].__doc__}.")
        try:
            SUITES[name](harness)
        except Failed as error:
            report.fault(str(error))
    if report.targets:
        report.say("## Targets" + " (set for the full sizes, not for --quick)" * given.quick)
        report.table(report.targets)
    if report.faults:
        report.say(f"**Faults above: {len(report.faults)}.**")
    if given.markdown:
        given.markdown.write_text("\n\n".join(report.blocks) + "\n")
    return 1 if report.faults else 0


def _byte_compile() -> None:
    """As pip did for the peers when it installed them."""
    for folder in [ROOT, *(file.parent for file in ROOT.glob("*/__init__.py"))]:
        compileall.compile_dir(folder, maxlevels=0 if folder == ROOT else None, quiet=1)


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    packages = ("rulevault", "duckdb", "pyfim", "rusket", "polars", "pyarrow")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {min(models, default=platform.machine())}, "
        f"{memory:.0f} GB, Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in packages)
        + "."
    )


if __name__ == "__main__":
    sys.exit(main())
