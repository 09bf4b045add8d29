"""`compile`: make every kernel ahead of its first use, as when building an image."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from ..errors import UsageError
from ..options.engine import Resources
from ..text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(values: dict[str, Any]) -> None:
    from ..jit.cache import cache_folder, can_keep_kernels
    from .trials import TRIALS, run_trial

    started = time.perf_counter()
    if not can_keep_kernels():
        raise UsageError(
            f"Kernels cannot be kept in {cache_folder()}; set NUMBA_CACHE_DIR to a folder that "
            "only you can write."
        )
    cores = min(Resources().cores, len(TRIALS))
    with ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as pool:
        list(pool.map(run_trial, TRIALS))
    seconds = time.perf_counter() - started
    print(printable(f"The kernels are in {cache_folder()}, after {seconds:.0f} s."))
